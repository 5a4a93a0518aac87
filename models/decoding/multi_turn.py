"""Decodes whole episodes, with one rollout for each turn and a beam that runs across turns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.data.worlds.base import END
from worldstep.models.decoding.rollout import Rollout, first_hypotheses, take_rows
from worldstep.models.policy import TurnHistory


class DecodedTurn(NamedTuple):
    """The outcome of one turn, for each row."""

    state: tf.Tensor  # int32[rows, slots, fields], after it
    actions: tf.Tensor  # int32[rows, cap]
    log_probability: tf.Tensor  # [rows], of this turn alone


class _Hypotheses(NamedTuple):
    last: DecodedTurn
    origin: tf.Tensor  # int32[rows]: the row that each continues, of the turn before
    score: tf.Tensor  # [rows]: the log-probability of the episode so far
    past: TurnHistory


def decode_episode(
    rollout: Rollout,
    tokenize: Callable[[tf.Tensor], tf.Tensor],
    state: tf.Tensor,
    instructions: tf.Tensor,
) -> DecodedTurn:
    """Returns the turns of each example's most likely episode, ordered by turn and then by example.

    `instructions` is string[batch, turns], where "" is padding and changes nothing. With a beam, a
    later instruction can decide between two readings of an earlier one.
    """
    policy, width = rollout.policy, rollout.sampler.width
    example, score = first_hypotheses(tf.shape(state)[0], width)
    state, rows = tf.gather(state, example), tf.range(tf.size(example))
    no_actions = tf.fill([tf.size(rows), rollout.cap], END)

    def turn(before: _Hypotheses, texts: tf.Tensor) -> _Hypotheses:
        idle = before._replace(
            last=DecodedTurn(before.last.state, no_actions, tf.zeros_like(score)), origin=rows
        )
        acting = tf.where(tf.gather(texts, example) != "")

        def merge(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
            return (
                old if 0 in old.shape.as_list() else tf.tensor_scatter_nd_update(old, acting, new)
            )

        def act() -> _Hypotheses:
            now = take_rows(idle, acting[:, 0])
            read = policy.encode_instruction(
                tokenize(tf.boolean_mask(texts, texts != "")), training=False
            )
            read = take_rows(read, tf.range(tf.size(acting)) // width)
            cache = policy.start_turn(read, now.last.state, now.past, training=False)
            result = rollout.finish(rollout.start(cache, now.last.state, now.score))

            now = take_rows(now, result.origin)
            after = _Hypotheses(
                DecodedTurn(result.state, result.actions, result.log_probability - now.score),
                now.origin,
                result.log_probability,
                now.past.after(now.last.state, result.actions[:, 0]),
            )
            merged: _Hypotheses = tf.nest.map_structure(merge, idle, after)
            return merged

        chosen: _Hypotheses = tf.cond(tf.size(acting) > 0, act, lambda: idle)
        return chosen

    count = tf.shape(instructions)[1]
    remembered = policy.history_length + (count if policy.recalls else 0)
    past = TurnHistory.empty(state, remembered)
    start = _Hypotheses(DecodedTurn(state, no_actions, score), rows, score, past)

    def record(number: tf.Tensor, before: _Hypotheses, kept: list[tf.TensorArray]) -> Any:
        after = turn(before, instructions[:, number])
        after = tf.nest.map_structure(lambda a, b: tf.ensure_shape(b, a.shape), before, after)
        results = zip(kept, (after.origin, *after.last), strict=True)
        return number + 1, after, [array.write(number, values) for array, values in results]

    # A scan would keep every turn's history too, which grows with the square of the turns.
    kept = [tf.TensorArray(x.dtype, count, element_shape=x.shape) for x in (rows, *start.last)]
    *_, kept = tf.while_loop(lambda number, *_: number < count, record, (0, start, kept))
    origins, *decoded = (array.stack() for array in kept)  # each [turns, rows, ...]

    # An example's first row is its best at the end. Walk back from there.
    best = rows[::width]
    earlier = tf.scan(lambda row, origin: tf.gather(origin, row), origins, best, reverse=True)
    path = tf.concat([earlier[1:], best[None]], axis=0)  # [turns, batch]
    number = tf.repeat(tf.range(tf.shape(path)[0]), tf.size(best))
    where = tf.stack([number, tf.reshape(path, [-1])], axis=1)
    return DecodedTurn(*(tf.gather_nd(values, where) for values in decoded))
