"""Scores a search's candidate actions with a trained policy."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from worldstep.data.records.replay import Trace
from worldstep.models.decoding.rollout import take_rows
from worldstep.models.latent.lattice import Floats, Ints
from worldstep.models.latent.search import ActionScorer, Frontier
from worldstep.models.policy import NO_ACTION, TurnHistory
from worldstep.models.policy_task import PolicyTask


class PolicyScorer:
    def __init__(self, task: PolicyTask) -> None:
        self._task = task
        state = task.world.parse(task.world.example_state).shape
        turns = task.policy.history_length
        shapes = [None], [None, *state], [None, turns, *state], [None, turns]
        specs = [tf.TensorSpec([None], tf.string), *(tf.TensorSpec(s, tf.int32) for s in shapes)]
        self._run_policy = tf.function(self._log_probabilities, specs, autograph=False)

    def scorer_for(self, traces: Sequence[Trace]) -> ActionScorer:
        turns = self._task.policy.history_length

        def score(frontier: Frontier, node: Ints, action: Ints, relation: Ints) -> Floats:
            if not len(node):
                return np.zeros(0)
            rows, row = np.unique(node, return_inverse=True)
            episodes, line = np.unique(frontier.episode[rows], return_inverse=True)
            states, actions = frontier.states[rows], frontier.actions[rows]
            texts = [traces[index].episode.instructions[actions.shape[1]] for index in episodes]
            past = _latest(states[:, :-1], turns, 0), _latest(actions, turns, NO_ACTION)
            log_probabilities = self._run_policy(
                tf.constant(texts), line.astype(np.int32), states[:, -1], *past
            )
            return np.asarray(log_probabilities.numpy()[row, action], np.float64)

        return score

    def _log_probabilities(
        self,
        texts: tf.Tensor,
        line: tf.Tensor,
        state: tf.Tensor,
        past_states: tf.Tensor,
        past_actions: tf.Tensor,
    ) -> tf.Tensor:
        """Returns [nodes, actions + 1]. The last column means "this does not apply"."""
        policy = self._task.policy
        cache = take_rows(policy.encode_instruction(self._task.tokens(texts), training=False), line)
        cache = policy.start_turn(cache, state, TurnHistory(past_states, past_actions), False)
        previous = tf.fill(tf.shape(line), NO_ACTION)
        logits, _ = policy.step(cache, policy.observe(cache, state), previous, training=False)
        return tf.nn.log_softmax(logits)


def _latest(by_turn: Ints, turns: int, nothing: int) -> Ints:
    """Returns the last `turns` turns, [nodes, turns, ...], latest first and padded."""
    kept = by_turn[:, ::-1][:, :turns]
    missing = [(0, 0), (0, turns - kept.shape[1]), *[(0, 0)] * (kept.ndim - 2)]
    return np.pad(kept, missing, constant_values=nothing)
