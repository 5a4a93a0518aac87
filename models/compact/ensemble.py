"""An ensemble of policies, which train separately and decode together."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from worldstep.models.policy import Cache, Policy, TurnHistory


class Ensemble(Policy):
    """Averages its members' logits. All members must encode a state in the same way."""

    def __init__(self, members: Sequence[Policy]) -> None:
        super().__init__(name="ensemble")
        self.members = list(members)
        first = members[0]
        self.recursive, self.history_length = first.recursive, first.history_length
        self.serving_batch, self.recalls = first.serving_batch, first.recalls
        self.reasons = first.reasons

    def ensemble_members(self) -> list[Policy]:
        return list(self.members)

    def learning_rate_scale(self, variable: keras.Variable) -> float:
        return self.members[0].learning_rate_scale(variable)

    def encode_instruction(self, tokens: tf.Tensor, training: bool) -> Cache:
        return _joined([member.encode_instruction(tokens, training) for member in self.members])

    def start_turn(
        self, encoded: Cache, state: tf.Tensor, past: TurnHistory, training: bool
    ) -> Cache:
        caches = [
            member.start_turn(_of_member(encoded, index), state, past, training)
            for index, member in enumerate(self.members)
        ]
        return _joined(caches)

    def encode_state(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        return self.members[0].encode_state(state, training)

    def step(
        self, cache: Cache, observation: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Cache]:
        steps = [
            member.step(_of_member(cache, index), observation, previous, training)
            for index, member in enumerate(self.members)
        ]
        logits, changed = zip(*steps, strict=True)
        return tf.add_n(logits) / len(logits), _joined(changed)

    def refusal(self, cache: Cache, state: tf.Tensor, rejected: tf.Tensor) -> tf.Tensor:
        """Refuses only if every member does, given the ensemble's own `rejected`."""
        each = enumerate(self.members)
        return tf.reduce_min([m.refusal(_of_member(cache, i), state, rejected) for i, m in each], 0)


def _joined(caches: Sequence[Cache]) -> Cache:
    return {f"{i}/{name}": x for i, cache in enumerate(caches) for name, x in cache.items()}


def _of_member(cache: Cache, index: int) -> Cache:
    prefix = f"{index}/"
    return {name.removeprefix(prefix): x for name, x in cache.items() if name.startswith(prefix)}
