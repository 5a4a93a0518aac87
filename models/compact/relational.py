"""A policy for grids that finds a command's referent through its relations to other objects."""

import keras
import tensorflow as tf

from worldstep.data.worlds.base import World
from worldstep.models.compact.config import RelationalConfig
from worldstep.models.compact.grid_tokenizer import BUILT_IN, GridTokenizer
from worldstep.models.compact.phrase_reader import PhraseReader, Phrases
from worldstep.models.compact.referent import ReferentScorer, list_objects
from worldstep.models.compact.steering import HIGH_RATE, Between, SteeringPolicy
from worldstep.models.policy import Cache, TurnHistory

_NO_SUCH_OBJECT = -3.0  # the score that training makes a referent beat, where a perfect fit has 0
_LEAST_FIT = _NO_SUCH_OBJECT / 2  # One wrong attribute or relation costs about twice this, or more.
_SHARPNESS = 3.0  # Scales the scores outside training, as the L1 penalty keeps them small.
_AT_HAND = 0.5  # Of two equal objects, it takes the one in its own cell.


class Relational(SteeringPolicy):
    """Finds the referent once, in a turn's first state, and then follows it if it moves."""

    serving_batch = 512  # Scoring the pairs of objects takes memory.
    built_in = BUILT_IN

    def __init__(self, config: RelationalConfig, world: World, tokenizer: GridTokenizer) -> None:
        super().__init__(config, world, tokenizer, name="relational")
        self._scorer = ReferentScorer(config, world)
        self.set_aside = self.add_weight((), "zeros", constraint=Between(0, 20), name="set_aside")
        self.reader = PhraseReader(self._words, self._scorer.sizes, config.sparsity)
        self.add_steering_weights()

    def word_weights(self) -> list[keras.Variable]:
        return [*self.reader.weights, *super().word_weights()]

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        if variable.name in ("descriptive", "offsets", "defers"):
            return 2.0
        is_own = any(variable is own for own in (self.set_aside, *self.reader.weights))
        return HIGH_RATE if is_own else super().learning_rate_scale(variable)

    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        # A word counts once, so that a command with more clauses is carried out in the same way.
        manner = self.encode_manner(tokens, tf.minimum(self.bag_of_words(tokens), 1))
        return manner | self.reader.read(tokens, training)._asdict()

    def start_turn(
        self, encoded: Cache, state: tf.Tensor, past: TurnHistory, training: bool
    ) -> Cache:
        cache = super().start_turn(encoded, state, past, training)
        phrases = Phrases(*(cache.pop(name) for name in Phrases._fields))
        objects = list_objects(self._world, state)
        scores = self._scorer.scores(phrases, objects, self.set_aside)
        with_none = tf.pad(scores, [[0, 0], [0, 1]], constant_values=_NO_SUCH_OBJECT)
        chances = tf.nn.log_softmax(with_none * (1.0 if training else _SHARPNESS))[:, :-1]
        if training:
            chosen = tf.nn.softmax(scores)
        else:  # Of two objects that fit equally, it must walk to one and not between them.
            best = tf.argmax(scores + tf.where(objects.at_hand, _AT_HAND, 0.0), axis=1)
            chosen = tf.one_hot(best, tf.shape(scores)[1])
            scores = self._scorer.scores(phrases.rounded(), objects, self.set_aside)
        fits = tf.reduce_sum(chosen * tf.sigmoid(2 * _SHARPNESS * (scores - _LEAST_FIT)), axis=1)
        cells = tf.one_hot(objects.cell, tf.shape(state)[1])  # [batch, objects, slots]
        candidates = tf.where((objects.real & objects.in_first_layer)[:, :, None], cells, 0.0)
        referent = tf.einsum("bo,bos->bs", chosen, cells)
        cache |= self.referring_to(referent, fits * phrases.all_read, state)
        return cache | {"log_chances": tf.einsum("bo,bos->bs", chances, candidates)}
