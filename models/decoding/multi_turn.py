"""Decodes whole episodes, with one rollout for each turn and a beam that runs across turns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.data.worlds.arrays import either
from worldstep.data.worlds.base import END
from worldstep.models.decoding.rollout import Rollout, first_hypotheses, take_rows
from worldstep.models.policy import TurnHistory


class DecodedTurn(NamedTuple):
    """The outcome of one turn, for each row."""

    state: tf.Tensor  # int32[rows, slots, fields], after it
    actions: tf.Tensor  # int32[rows, cap]
    log_probability: tf.Tensor  # [rows], of this turn alone
    refusal: tf.Tensor  # int32[rows]: what `Policy.refusal` gave, for it or an earlier step


class _Hypotheses(NamedTuple):
    last: DecodedTurn
    origin: tf.Tensor  # int32[rows]: the row that each continues, of the turn before
    score: tf.Tensor  # [rows]: the log-probability of the episode so far
    past: TurnHistory
    opening: tuple[tf.Tensor, TurnHistory]  # the state and history before this instruction


def decode_episode(
    rollout: Rollout,
    tokenize: Callable[[tf.Tensor], tf.Tensor],
    state: tf.Tensor,
    instructions: tf.Tensor,
    continuing: tf.Tensor | None = None,
) -> DecodedTurn:
    """Returns the turns of each example's most likely episode, ordered by turn and then by example.

    `instructions` is string[batch, turns], where "" is padding and changes nothing. With a beam, a
    later instruction can decide between two readings of an earlier one.

    `continuing`, bool[batch, turns], marks the turns that are a further step of one instruction.
    A refusal takes back the steps before it, and passes on to those after it.
    """
    policy, width = rollout.policy, rollout.sampler.width
    example, score = first_hypotheses(tf.shape(state)[0], width)
    state, rows = tf.gather(state, example), tf.range(tf.size(example))
    no_actions = tf.fill([tf.size(rows), rollout.cap], END)
    continuing = tf.zeros_like(instructions, tf.bool) if continuing is None else continuing

    def turn(before: _Hypotheses, texts: tf.Tensor, continues: tf.Tensor) -> _Hypotheses:
        continues = tf.gather(continues, example)
        refusal = tf.where(continues, before.last.refusal, 0)
        idle = before._replace(
            last=DecodedTurn(before.last.state, no_actions, tf.zeros_like(score), refusal),
            origin=rows,
            opening=_either(continues, before.opening, (before.last.state, before.past)),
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
            live = rollout.start(cache, now.last.state, now.score)
            refusal = now.last.refusal
            result = rollout.finish(live._replace(done=refusal > 0, refusal=refusal))

            now = take_rows(now, result.origin)
            followed = result.state, now.past.after(now.last.state, result.actions[:, 0])
            state, past = _either(result.refusal > 0, now.opening, followed)
            own = result.log_probability - now.score
            last = DecodedTurn(state, result.actions, own, result.refusal)
            after = _Hypotheses(last, now.origin, result.log_probability, past, now.opening)
            merged: _Hypotheses = tf.nest.map_structure(merge, idle, after)
            return merged

        chosen: _Hypotheses = tf.cond(tf.size(acting) > 0, act, lambda: idle)
        return chosen

    count = tf.shape(instructions)[1]
    remembered = policy.history_length + (count if policy.recalls else 0)
    past = TurnHistory.empty(state, remembered)
    first = DecodedTurn(state, no_actions, score, tf.zeros_like(rows))
    start = _Hypotheses(first, rows, score, past, (state, past))

    def record(number: tf.Tensor, before: _Hypotheses, kept: list[tf.TensorArray]) -> Any:
        after = turn(before, instructions[:, number], continuing[:, number])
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


def _either(rows: tf.Tensor, chosen: Any, others: Any) -> Any:
    return tf.nest.map_structure(lambda *both: either(rows, *both), chosen, others)
