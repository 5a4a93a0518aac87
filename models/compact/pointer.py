"""A policy for rows: slots attend to the words and to each other, and actions point at slots."""

import keras
import tensorflow as tf
from keras import layers

from worldstep.data.worlds.arrays import either
from worldstep.models.compact.action_head import ActionHead
from worldstep.models.compact.blocks import Block, normalised, on_tokens
from worldstep.models.compact.config import PointerConfig
from worldstep.models.compact.grounding import Grounding
from worldstep.models.compact.instruction_encoder import InstructionEncoder
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.recall import Recall
from worldstep.models.compact.row_features import RowFeatures
from worldstep.models.compact.row_tables import RowTables
from worldstep.models.policy import NO_ACTION, Cache, Policy, TurnHistory, mask_illegal

_RATES = {"offset_bias": 10.0, "embeddings": 3.0, "lexicon": 20.0}
_CLEAR = 0.5  # an action's probability, given that the instruction applies
_PLAUSIBLE = 0.012  # its probability outright; an impossible instruction leaves it less
_SURE = 0.75  # the probability at which an action outweighs a failed check
_ABSENT, _LATER_STEP, _UNKNOWN_WORD, _NO_WAY_BACK = (
    1,
    2,
    3,
    4,
)  # places in `reasons`, counted from 1
_UNCOUNTED = 10**6  # a step number that no instruction names
_OFF_CENTRE = 2  # slots further from the middle share a feature


class Pointer(Policy):
    """Scores every action of a row world with a small transformer over slots and words.

    docs/models.md explains each of its inductive biases. `turns` is the most turns that a
    training example recalls.
    """

    serving_batch = 256
    reject_above = 0.8
    reasons = (
        "The instruction names something that is not there, or the rules do not allow it.",
        "The instruction names a step that has not happened.",
        "The instruction is unclear, and has a word that the model does not know.",
        "The model finds no action that would undo the last step.",
    )
    recursive = True  # with the setting off, `step` swaps the states for the first that it recalls

    def __init__(
        self,
        config: PointerConfig,
        tables: RowTables,
        tokenizer: PointerTokenizer,
        turns: int,
        name: str,
    ) -> None:
        super().__init__(name=name)
        self._window = max(1, config.history)
        self.recalls = config.recursive and config.history > 0
        self.history_length = max(self._window, turns if self.recalls else 0)
        self._config, self._tables, self._tokenizer = config, tables, tokenizer
        self.instruction_encoder = InstructionEncoder(config, tables, tokenizer)
        self.from_slot = layers.Dense(config.width, name="from_slot")
        self.from_episode = layers.Dense(2 * config.width, name="from_episode")
        self.from_held = layers.Dense(config.width, None, False, "zeros", name="from_held")
        self.blocks = [
            Block(config.width, config.heads, config.dropout, f"slots_{index}")
            for index in range(config.slot_layers)
        ]
        self.head = ActionHead(tables, self._window, "head")
        self.recall = Recall(tables)
        self._grounding = Grounding(tables, tokenizer)
        self.built = True

    def word_weights(self) -> list[keras.Variable]:
        return [self.instruction_encoder.words.embeddings, self.instruction_encoder.lexicon]

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        return _RATES.get(variable.name, 1.0)

    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        read = self.instruction_encoder.encode_instruction(self._tokenizer.rows(tokens), training)
        read |= self.recall.read(read["words"], self._tokenizer.values(tokens))
        return read | {"tokens": tokens}

    def encode_state(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        return state

    def start_turn(
        self, encoded: Cache, state: tf.Tensor, past: TurnHistory, training: bool
    ) -> Cache:
        past = past if self._config.history else TurnHistory.empty(state, self._window)
        count = tf.reduce_sum(tf.cast(past.past_actions != NO_ACTION, tf.int32), axis=1)
        # Turns may have dropped out of a full history, and its step numbers are then unknown.
        count = tf.where(past.past_actions[:, -1] == NO_ACTION, count, _UNCOUNTED)
        window = (tf.gather(turns, tf.range(self._window), axis=1) for turns in past)
        started = {"before": state, "step": tf.zeros_like(count), "count": count}
        started["logits"] = tf.zeros([tf.size(count), len(self._tables.world.actions) + 1])
        named = self.recall.fetch(encoded["named_steps"], past, count) if self.recalls else {}
        return encoded | TurnHistory(*window)._asdict() | started | named

    def step(
        self, cache: Cache, observation: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Cache]:
        world = self._tables.world
        past, changed = TurnHistory(*map(cache.get, TurnHistory._fields)), {}
        count = cache["count"]
        if world.max_actions > 1:  # the actions of this turn join the past
            longer, acted = past.after(cache["before"], previous), previous != NO_ACTION
            past = TurnHistory(*(either(acted, *pair) for pair in zip(longer, past, strict=True)))
            changed = past._asdict() | {"before": observation, "step": cache["step"] + 1}
            count += cache["step"]
        if self._config.recursive:
            features = RowFeatures(self._tables, observation, past, count)
        else:
            features = RowFeatures(self._tables, *_never_updated(observation, past))
        logits = self._logits(cache, features, training)
        if self.recalls:
            logits += tf.pad(self.recall.score(cache, observation), [[0, 0], [0, 1]])

        # Some labels are wrong. With a floor under every action, training need not explain them.
        legal = mask_illegal(tf.zeros_like(logits), world.legal(observation))
        noise = self._config.noise
        probabilities = (1 - noise) * tf.nn.softmax(logits + legal) + noise * tf.nn.softmax(legal)
        return tf.math.log(probabilities + 1e-30), changed | {"logits": logits}

    def refusal(self, cache: Cache, state: tf.Tensor, rejected: tf.Tensor) -> tf.Tensor:
        """Refuses if "does not apply" is likely, or if a check fails.

        People are loose with words, so most checks give way to an action that is sure.
        """
        tokens, check = cache["tokens"], self._grounding
        chances = tf.nn.softmax(mask_illegal(cache["logits"], self._tables.world.legal(state)))
        best = tf.argmax(chances[:, :-1], axis=1, output_type=tf.int32)
        is_absent = check.names_absent_value(tokens, state, best)
        is_absent |= check.names_stray_number(tokens, state, best)
        reason = tf.where(check.has_unknown_word(tokens), _UNKNOWN_WORD, 0)
        reason = tf.where(is_absent, _ABSENT, reason)
        reason = tf.where(check.names_later_step(tokens, cache["count"]), _LATER_STEP, reason)
        reason = tf.where(tf.reduce_max(chances[:, :-1], axis=1) < _SURE, reason, 0)
        reason = tf.where(check.has_unknown_verb(tokens), _UNKNOWN_WORD, reason)
        no_way_back = check.fails_to_undo(tokens, state, best, cache["past_states"])
        reason = tf.where(no_way_back, _NO_WAY_BACK, reason)

        # A clear request for the last action stands. It is unusual only as people say "again".
        again = tf.one_hot(cache["past_actions"][:, 0], chances.shape[1] - 1)
        same = tf.reduce_sum(again * chances[:, :-1], axis=1)
        repeats = (same > _CLEAR * (1 - chances[:, -1])) & (same > _PLAUSIBLE)
        return tf.maximum(reason, tf.where(repeats, 0, super().refusal(cache, state, rejected)))

    def _logits(self, cache: Cache, features: RowFeatures, training: bool) -> tf.Tensor:
        slots, words = self._tables.slots, cache["words"]
        step = tf.one_hot(cache["step"], self._tables.world.max_actions)
        episode = self.from_episode(tf.concat([features.of_episode(), step], axis=1))
        shared, summary = tf.split(episode[:, None], 2, axis=2)
        summary += self.from_held(features.held_before())[:, None]
        row = on_tokens(self.from_slot, self._slot_features(features, cache["mentions"])) + shared

        # The summary stands after the slots, and starts from the instruction's first token.
        tokens = tf.concat([row, summary + words[:, :1]], axis=1)
        blocked = tf.pad(cache["blocked"], [[0, 0], [slots + 1, 0]])
        for block in self.blocks:
            tokens = block(tokens, words, blocked, training=training)
        row, summary = tf.split(normalised(tokens), [slots, 1], axis=1)
        return self.head.score(summary[:, 0], row, cache, features)

    def _slot_features(self, features: RowFeatures, mentions: tf.Tensor) -> tf.Tensor:
        """Returns [batch, slots, features], with the words that name a slot's values or ranks."""
        slots, ranks = self._tables.slots, features.ranks(self._config.ranks)
        before, after = tf.split(ranks, 2, axis=2)
        centred = tf.clip_by_value(before - after, -_OFF_CENTRE, _OFF_CENTRE) + _OFF_CENTRE
        marks = tf.concat([features.now, ranks + self._tables.values], axis=2)
        marked = tf.one_hot(tf.reshape(marks, [-1, slots * marks.shape[2]]), mentions.shape[1])
        parts = [
            tf.one_hot(ranks, slots),
            tf.one_hot(centred, 2 * _OFF_CENTRE + 1),
            marked @ mentions if self._config.link else marked,
        ]
        parts = [tf.reshape(x, [-1, slots, x.shape[1:].num_elements() // slots]) for x in parts]
        return tf.concat([features.of_slots(), *parts], axis=2)


def _never_updated(state: tf.Tensor, past: TurnHistory) -> tuple[tf.Tensor, TurnHistory]:
    """Replaces every state with the oldest one in the history, for `recursive=false`."""
    known = tf.cast(past.past_actions != NO_ACTION, tf.int32)
    states = tf.concat([state[:, None], past.past_states], axis=1)
    first = tf.gather(states, tf.reduce_sum(known, axis=1), batch_dims=1)
    first = tf.ensure_shape(first, state.shape)
    return first, past._replace(past_states=first[:, None] * known[:, :, None, None])
