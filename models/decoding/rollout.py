"""Decodes one turn: chooses an action, updates the world, and observes it again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf

from worldstep.data.worlds.arrays import either
from worldstep.data.worlds.base import END, World
from worldstep.models.decoding.samplers import Sampler
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Cache, Policy, mask_illegal

T = TypeVar("T")
Transition = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

_STEPS_BETWEEN_DROPS = 4
# A refusal's log-probability. A beam prefers another reading of the earlier turns, under which
# this one applies, if that reading is at least about a tenth as likely.
_REFUSAL = -2.3


class RolloutState(NamedTuple):
    """A turn that is being decoded, with one row for each hypothesis."""

    state: tf.Tensor  # int32[rows, slots, fields]
    actions: tf.Tensor  # int32[rows, cap], END from where the turn ended
    log_probability: tf.Tensor  # [rows]
    done: tf.Tensor  # bool[rows]
    origin: tf.Tensor  # int32[rows]: the row that each was, when the turn began
    refusal: tf.Tensor  # int32[rows]: what `Policy.refusal` gave
    cache: Cache


@dataclass(frozen=True)
class Rollout:
    """The decoding loop that every policy shares. The sampler picks among legal actions."""

    policy: Policy
    world: World
    sampler: Sampler
    cap: int | tf.Tensor  # the most actions in a turn
    transition: Transition | None = None  # in place of the world's own
    refusing: tf.Tensor | None = None  # a boolean scalar; without it, no turn is refused

    def begin(self, tokens: tf.Tensor, state: tf.Tensor) -> RolloutState:
        """Returns the starting point of each example's first turn."""
        example, score = first_hypotheses(tf.shape(state)[0], self.sampler.width)
        cache = self.policy.begin(tokens, state, training=False)
        return self.start(*take_rows((cache, state), example), score)

    def start(self, cache: Cache, state: tf.Tensor, score: tf.Tensor) -> RolloutState:
        """Returns the starting point of any turn. `score` is each hypothesis's score so far."""
        rows = tf.shape(state)[0]
        actions, done = tf.fill([rows, self.cap], END), tf.zeros([rows], tf.bool)
        refusal = tf.zeros([rows], tf.int32)
        return RolloutState(state, actions, score, done, tf.range(rows), refusal, cache)

    def advance(self, current: RolloutState, start: Any, stop: Any) -> RolloutState:
        """Takes steps `start` to `stop`, or fewer if every row ends. It compiles under XLA."""

        def unfinished(step: tf.Tensor, now: RolloutState) -> tf.Tensor:
            return (step < tf.minimum(stop, self.cap)) & ~tf.reduce_all(now.done)

        def body(step: tf.Tensor, now: RolloutState) -> tuple[tf.Tensor, RolloutState]:
            return step + 1, _shaped_like(now, self._step(now, step))

        _, current = tf.while_loop(unfinished, body, (start, current), maximum_iterations=self.cap)
        return current

    def finish(self, live: RolloutState) -> RolloutState:
        """Decodes a turn from its start to its end, and returns the result without its cache.

        Finished examples are dropped as it goes, so that a long one does not hold up the batch.
        Shapes therefore vary. Under XLA, use `advance` instead.
        """
        if isinstance(self.cap, int) and self.cap <= _STEPS_BETWEEN_DROPS:
            return self.advance(live, 0, self.cap)._replace(cache={})
        width = self.sampler.width

        def take_steps(step: tf.Tensor, rows: tf.Tensor, live: RolloutState, ended: Any) -> Any:
            stop = step + _STEPS_BETWEEN_DROPS
            live = self.advance(live, step, stop)
            settled = tf.reduce_all(tf.reshape(live.done, [-1, width]), axis=1) | (stop >= self.cap)
            settled = tf.repeat(settled, width)
            leaving = take_rows((rows, live._replace(cache={})), tf.where(settled)[:, 0])
            ended = tf.nest.map_structure(lambda *both: tf.concat(both, 0), ended, leaving)
            return stop, *take_rows((rows, live), tf.where(~settled)[:, 0]), ended

        rows = tf.range(tf.shape(live.done)[0])
        start = tf.constant(0), rows, live, take_rows((rows, live._replace(cache={})), rows[:0])
        *_, (rows, ended) = tf.while_loop(
            lambda _, rows, *__: tf.size(rows) > 0,
            take_steps,
            start,
            shape_invariants=tf.nest.map_structure(_any_rows, start),
        )
        return take_rows(RolloutState(*ended), tf.math.invert_permutation(rows))

    def _step(self, now: RolloutState, step: tf.Tensor) -> RolloutState:
        previous = tf.where(
            step > 0, tf.gather(now.actions, tf.maximum(step - 1, 0), axis=1), NO_ACTION
        )
        observation = self.policy.observe(now.cache, now.state)
        logits, changed = self.policy.step(now.cache, observation, previous, training=False)
        scores = tf.nn.log_softmax(mask_illegal(logits, self.world.legal(now.state)))
        scores, rejected = tf.split(scores, [len(self.world.actions), -1], axis=1)
        now = now._replace(cache=now.cache | changed)
        if self.refusing is not None:
            now = self._after_refusing(now, rejected, self.refusing & (step == 0))
        only_end = tf.one_hot(END, scores.shape[1], on_value=0.0, off_value=IMPOSSIBLE)
        scores = now.log_probability[:, None] + tf.where(now.done[:, None], only_end, scores)

        action, parent = self.sampler.choose(scores, step)
        if parent is not None:
            now, scores = take_rows(now, parent), tf.gather(scores, parent)
        action = tf.where(now.done, END, action)
        done = action == END
        if self.transition:
            after = either(done, now.state, self.transition(now.state, action))
        else:
            after = self.world.apply(now.state, action)
        place = tf.stack([tf.range(tf.size(action)), tf.fill(tf.shape(action), step)], axis=1)
        return RolloutState(
            after,
            tf.tensor_scatter_nd_update(now.actions, place, action),
            tf.gather(scores, action, batch_dims=1),
            done,
            now.origin,
            now.refusal,
            now.cache,
        )

    def _after_refusing(
        self, now: RolloutState, rejected: tf.Tensor, asked: tf.Tensor
    ) -> RolloutState:
        """Ends the rows that the policy refuses. `rejected` is [rows, 1], or has no column."""
        refusal = tf.cond(
            asked,
            lambda: self.policy.refusal(now.cache, now.state, tf.reduce_sum(tf.exp(rejected), 1)),
            lambda: tf.zeros_like(now.refusal),
        )
        refused = (refusal > 0) & ~now.done
        return now._replace(
            log_probability=now.log_probability + tf.where(refused, _REFUSAL, 0.0),
            done=now.done | refused,
            refusal=tf.where(refused, refusal, now.refusal),
        )


def first_hypotheses(examples: tf.Tensor, width: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each beam row's example and score. Of identical rows, only the first is live."""
    rows = tf.range(examples * width)
    return rows // width, tf.where(rows % width == 0, 0.0, IMPOSSIBLE / 2)


def take_rows(tensors: T, rows: tf.Tensor) -> T:
    gathered: T = tf.nest.map_structure(lambda values: tf.gather(values, rows), tensors)
    return gathered


def _shaped_like(before: RolloutState, after: RolloutState) -> RolloutState:
    shaped: RolloutState = tf.nest.map_structure(
        lambda a, b: tf.ensure_shape(b, a.shape), before, after
    )
    return shaped


def _any_rows(tensor: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None, *tensor.shape[1:]]) if tensor.shape.rank else tensor.shape
