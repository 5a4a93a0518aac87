"""The interface of a network that follows an instruction by choosing one action at a time."""

import abc
from typing import Any, NamedTuple

import keras
import tensorflow as tf

Cache = dict[str, tf.Tensor]  # Every tensor has the batch first, so that rows can be gathered.

NO_ACTION = -1  # the previous action, at the start of a turn
IMPOSSIBLE = -1e9  # the logit of an action that cannot be taken


class TurnHistory(NamedTuple):
    """The first state and first action of each earlier turn, with the latest turn first."""

    past_states: tf.Tensor  # int32[batch, turns, slots, fields]
    past_actions: tf.Tensor  # int32[batch, turns], NO_ACTION before the episode began

    @staticmethod
    def empty(state: tf.Tensor, turns: Any) -> "TurnHistory":
        states = tf.zeros_like(tf.tile(state[:, None], [1, turns, 1, 1]))
        return TurnHistory(states, tf.fill([tf.shape(state)[0], turns], NO_ACTION))

    def after(self, state: tf.Tensor, action: tf.Tensor) -> "TurnHistory":
        """Returns the history with one turn added, and the oldest dropped."""
        pairs = zip((state, action), self, strict=True)
        return TurnHistory(*(tf.concat([new[:, None], old], 1)[:, :-1] for new, old in pairs))


class Policy(keras.Model):
    """A network that encodes an instruction once, and then alternates observing and acting.

    A subclass implements `encode_instruction`, `encode_state` and `step`. `PolicyTask` supplies
    the training, the decoding and the export. The cache carries everything that a policy needs
    from one step to the next, such as the encoded instruction and any recurrent state.
    """

    recursive: bool  # If False, every step sees the turn's first state.
    serving_batch = 512  # The most episodes that are worth decoding at once.
    any_size = False  # If True, the limit on a turn's actions grows with the grid.
    history_length = 0  # The number of earlier turns that its cache holds.
    recalls = False  # If True, `start_turn` is given every earlier turn when decoding.
    reject_above = 0.9  # It refuses a turn if "does not apply" is likelier than this.
    reasons: tuple[str, ...] = ("The instruction does not apply to this state.",)

    @abc.abstractmethod
    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        """Encodes token ids, int32[batch, words], and returns them as entries of the cache."""

    @abc.abstractmethod
    def encode_state(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        """Turns states, int32[batch, slots, fields], into the observations that `step` takes.

        The result depends only on the state, so training can encode all of a turn's states at once.
        """

    @abc.abstractmethod
    def step(
        self, cache: Cache, observation: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Cache]:
        """Scores the next action.

        Args:
            cache: The cache after the previous step.
            observation: The encoded state.
            previous: int32[batch], the previous action, or NO_ACTION at the start of a turn.
            training: Whether dropout applies.

        Returns:
            The logits, [batch, actions], and the entries of the cache that changed. The logits may
            have one more column, which means "this instruction does not apply".
        """

    def refusal(self, cache: Cache, state: tf.Tensor, rejected: tf.Tensor) -> tf.Tensor:
        """Decides, at a turn's first step, whether to refuse the turn.

        `rejected` is the probability, [batch], of `step`'s "does not apply". The result is
        int32[batch]: 0 to act, or the place of a sentence in `reasons`, counted from 1.
        """
        return tf.cast(rejected > self.reject_above, tf.int32)

    def teacher_forced_logits(
        self,
        cache: Cache,
        states: tf.Tensor,
        previous: tf.Tensor,
        lengths: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        """Returns `step`'s logits along recorded turns, [batch, steps, choices].

        `states` is int32[batch, steps, slots, fields], and `previous` is int32[batch, steps]. The
        logits past each row's length are ignored. The states come from the records, so training
        never has to run the world.
        """
        observations = None
        if self.recursive:
            size, steps, slots, fields = keras.ops.shape(states)
            states = tf.reshape(tf.transpose(states, [1, 0, 2, 3]), [-1, slots, fields])
            observations = self.encode_state(states, training)
            observations = tf.reshape(
                observations, [steps, size, *keras.ops.shape(observations)[1:]]
            )
        return tf.transpose(
            self.unroll(cache, observations, tf.transpose(previous), training), [1, 0, 2]
        )

    def unroll(
        self, cache: Cache, observations: tf.Tensor | None, previous: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """Runs `step` over time-major inputs. Only a recursive policy gets `observations`."""
        seen = {"previous": previous} | (
            {} if observations is None else {"observation": observations}
        )

        def step(carry: tuple[Any, Cache], now: Cache) -> tuple[tf.Tensor, Cache]:
            observation = cache["first_observation"] if observations is None else now["observation"]
            return self.step(cache | carry[1], observation, now["previous"], training)

        logits, changed = step((None, {}), {name: values[0] for name, values in seen.items()})
        if previous.shape[0] == 1:
            return logits[None]
        # Only what changes is carried, so that the loop does not save the rest at every step.
        start = tf.zeros_like(logits), {name: cache[name] for name in changed}
        return tf.scan(step, seen, start)[0]

    def ensemble_members(self) -> list["Policy"]:
        """Returns the networks that each have their own loss. A lone network returns itself."""
        return [self]

    def word_weights(self) -> list[keras.Variable]:
        """Returns the weights that have a row for each word."""
        return []

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        """Returns the factor by which one variable's learning rate is multiplied."""
        return 1.0

    def begin(self, tokens: tf.Tensor, state: tf.Tensor, training: bool) -> Cache:
        """Returns the whole cache for the first turn of an episode."""
        past = TurnHistory.empty(state, self.history_length)
        return self.start_turn(self.encode_instruction(tokens, training), state, past, training)

    def start_turn(
        self, encoded: Cache, state: tf.Tensor, past: TurnHistory, training: bool
    ) -> Cache:
        """Returns a turn's whole cache. Override it for work that needs instruction and state."""
        return encoded | self.initial_cache(state, past, training)

    def initial_cache(self, state: tf.Tensor, past: TurnHistory, training: bool) -> Cache:
        """Starts a turn's cache from the earlier turns and, if not recursive, the first state."""
        cache = past._asdict() if self.history_length else {}
        return (
            cache
            if self.recursive
            else cache | {"first_observation": self.encode_state(state, training)}
        )

    def observe(self, cache: Cache, state: tf.Tensor) -> tf.Tensor:
        """Returns the observation for one step of decoding."""
        return (
            self.encode_state(state, training=False)
            if self.recursive
            else cache["first_observation"]
        )


def mask_illegal(logits: tf.Tensor, legal: tf.Tensor) -> tf.Tensor:
    """Masks illegal actions. An optional last logit, "this does not apply", is never masked."""
    reject_column = [[0, 0], [0, logits.shape[1] - legal.shape[1]]]
    return tf.where(tf.pad(legal, reject_column, constant_values=True), logits, IMPOSSIBLE)


def under_xla() -> bool:
    """Returns whether XLA will compile the ops now being traced, by `jit_compile` or for a TPU.

    XLA cannot take ops whose shapes depend on the data, such as `distinct_rows`.
    """
    return tf.__internal__.get_enclosing_xla_context() is not None


def on_cpu() -> bool:
    """Returns whether sparse paths will pay. Their ops have no GPU kernels, and XLA lacks them."""
    return not (under_xla() or tf.config.list_logical_devices("GPU"))


def distinct_rows(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the distinct rows, and each row's index among them."""
    distinct, index = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    return tf.ensure_shape(distinct, [None, *rows.shape[1:]]), index
