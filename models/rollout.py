"""The one loop around a world: choose an action, update the world, look again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.data.worlds.base import END, World
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Memory, Policy
from worldstep.models.search import Search

Transition = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

_STEPS_BETWEEN_DROPS = 4


class Progress(NamedTuple):
    """A turn under way, one row for each hypothesis."""

    state: tf.Tensor  # int32[rows, slots, fields]
    actions: tf.Tensor  # int32[rows, cap], END from where the turn ended
    log_probability: tf.Tensor  # [rows]
    done: tf.Tensor  # bool[rows]
    memory: Memory


@dataclass(frozen=True)
class Rollout:
    policy: Policy
    world: World
    search: Search
    cap: int  # the most actions in a turn
    transition: Transition | None = None  # in place of the world's own

    def begin(self, tokens: tf.Tensor, state: tf.Tensor) -> Progress:
        batch, width = tf.shape(state)[0], self.search.width
        start = Progress(
            state,
            tf.fill([batch, self.cap], END),
            tf.zeros([batch]),
            tf.zeros([batch], tf.bool),
            self.policy.begin(tokens, state, training=False),
        )
        if width == 1:
            return start
        # An example's hypotheses start alike, so all but the first are ruled out.
        rows = tf.range(batch * width)
        spare = tf.where(rows % width == 0, 0.0, IMPOSSIBLE / 2)
        return _rows(start, rows // width)._replace(log_probability=spare)

    def advance(self, progress: Progress, start: Any, stop: Any) -> Progress:
        """Takes steps `start` to `stop`, or fewer if every row ends. Compiles under XLA."""

        def unfinished(step: tf.Tensor, now: Progress) -> tf.Tensor:
            return (step < tf.minimum(stop, self.cap)) & ~tf.reduce_all(now.done)

        def body(step: tf.Tensor, now: Progress) -> tuple[tf.Tensor, Progress]:
            return step + 1, _shaped_like(now, self._step(now, step))

        _, progress = tf.while_loop(
            unfinished, body, (start, progress), maximum_iterations=self.cap
        )
        return progress

    def finish(self, tokens: tf.Tensor, state: tf.Tensor) -> Progress:
        """Each example's best whole turn, without memory.

        Finished examples are dropped as it goes, so that a long one does not hold up the batch.
        Shapes therefore vary: under XLA, use `advance` alone.
        """
        width = self.search.width
        live = self.begin(tokens, state)

        def stretch(step: tf.Tensor, rows: tf.Tensor, live: Progress, kept: Progress) -> Any:
            stop = step + _STEPS_BETWEEN_DROPS
            live = self.advance(live, step, stop)
            kept = tf.nest.map_structure(
                lambda old, new: tf.tensor_scatter_nd_update(old, rows[:, None], new),
                kept,
                live._replace(memory={}),
            )
            # Scores only fall, so an example is settled once its best hypothesis has ended.
            going = tf.where(~tf.repeat(live.done[::width], width))[:, 0]
            return stop, tf.gather(rows, going), _rows(live, going), kept

        start = (tf.constant(0), tf.range(tf.shape(live.done)[0]), live, live._replace(memory={}))
        *_, kept = tf.while_loop(
            lambda step, rows, *_: (step < self.cap) & (tf.size(rows) > 0),
            stretch,
            start,
            shape_invariants=tf.nest.map_structure(_any_rows, start),
        )
        return _rows(kept, tf.range(tf.shape(state)[0]) * width)

    def _step(self, now: Progress, step: tf.Tensor) -> Progress:
        previous = tf.where(
            step > 0, tf.gather(now.actions, tf.maximum(step - 1, 0), axis=1), NO_ACTION
        )
        view = self.policy.view(now.memory, now.state)
        logits, changed = self.policy.step(now.memory, view, previous, training=False)
        scores = tf.nn.log_softmax(tf.where(self.world.legal(now.state), logits, IMPOSSIBLE))
        only_end = tf.one_hot(END, scores.shape[1], on_value=0.0, off_value=IMPOSSIBLE)
        scores = now.log_probability[:, None] + tf.where(now.done[:, None], only_end, scores)

        action, parent = self.search.choose(scores, step)
        now = now._replace(memory=now.memory | changed)
        if parent is not None:
            now, scores = _rows(now, parent), tf.gather(scores, parent)
        action = tf.where(now.done, END, action)
        done = action == END
        after = (self.transition or self.world.apply)(now.state, action)
        return Progress(
            tf.where(done[:, None, None], now.state, after),
            tf.where(tf.range(self.cap) == step, action[:, None], now.actions),
            tf.gather(scores, action, batch_dims=1),
            done,
            now.memory,
        )


def _rows(progress: Progress, rows: tf.Tensor) -> Progress:
    gathered: Progress = tf.nest.map_structure(lambda values: tf.gather(values, rows), progress)
    return gathered


def _shaped_like(before: Progress, after: Progress) -> Progress:
    shaped: Progress = tf.nest.map_structure(
        lambda a, b: tf.ensure_shape(b, a.shape), before, after
    )
    return shaped


def _any_rows(tensor: tf.Tensor) -> tf.TensorShape:
    return tf.TensorShape([None, *tensor.shape[1:]]) if tensor.shape.rank else tensor.shape
