"""The decoder over recorded turns, with its gradient written out.

TensorFlow's own gradient of a loop keeps every intermediate, and takes a product for each weight
at each step. Here each weight takes one, over all the steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.models.lstm_cnn.attention import as_values, slopes
from worldstep.models.lstm_cnn.quick_step import Weights, take_step

Named = dict[str, tf.Tensor]


class Schedule(NamedTuple):
    """Which examples take each step. A "packed" tensor holds those of each step in turn."""

    going: tf.Tensor  # int32[steps]: the first so many, which never rises
    places: tf.Tensor  # int32[packed, 2]: example and step
    penalty: tf.Tensor  # [examples, words], which hides the commands' padding
    recursive: bool


class Inputs(NamedTuple):
    """All that has a gradient."""

    did: tf.Tensor  # [packed, width]: the previous action
    start: tf.Tensor  # [going[0], width]: the first hidden state and cell
    commands: tf.Tensor  # [examples, words, width]
    views: tf.Tensor  # [packed if recursive else examples, slots, width]
    weights: Weights


def decode(schedule: Schedule, inputs: Inputs) -> tuple[tf.Tensor, tf.Tensor]:
    """Packed: what the LSTM read, which is [did, said, seen], and its hidden state after that."""

    @tf.custom_gradient
    def run(*tensors: tf.Tensor) -> Any:
        given = tf.nest.pack_sequence_as(inputs, tensors)
        kept = _forward(schedule, given)
        read, hidden = (_packed(kept[name]) for name in ("read", "hidden"))

        def gradient(d_read: tf.Tensor, d_hidden: tf.Tensor) -> Any:
            return tf.nest.flatten(_backward(schedule, given, kept, read, d_read, d_hidden))

        return (read, hidden), gradient

    read, hidden = run(*tf.nest.flatten(inputs))
    width = inputs.start.shape[1]
    return tf.ensure_shape(read, [None, 3 * width]), tf.ensure_shape(hidden, [None, width])


_GATES = ("i", "f", "o", "ci", "co")
_KEPT = (
    *("before", "cs_prev", "read", "hidden", "asked", "sought", *_GATES),
    *("command_weights", "command_mixed", "grid_weights", "grid_mixed", "commands", "view"),
)


def _forward(schedule: Schedule, given: Inputs) -> dict[str, tf.TensorArray]:
    def step(_: tf.Tensor, now: Callable[[tf.Tensor], tf.Tensor], carried: Named) -> Any:
        did = now(given.did)
        rows = tf.shape(did)[0]
        before, cell, commands = (carried[name][:rows] for name in ("hidden", "cell", "commands"))
        view = now(given.views) if schedule.recursive else given.views[:rows]
        said, asked, sought, seen, read, lstm = take_step(
            given.weights, before, cell, did, commands, schedule.penalty[:rows], view
        )
        kept = {
            "before": before, "cs_prev": cell, "hidden": lstm.h,
            "read": read, "asked": asked, "sought": sought,
            "commands": commands, "command_weights": said.weights, "command_mixed": said.mixed,
            "view": view, "grid_weights": seen.weights, "grid_mixed": seen.mixed,
        }  # fmt: skip
        kept |= {gate: getattr(lstm, gate) for gate in _GATES}
        return {"hidden": lstm.h, "cell": lstm.cs, "commands": commands}, kept

    start = {"hidden": given.start, "cell": given.start, "commands": given.commands}
    return _loop(schedule.going, step, start, _KEPT, backwards=False)[1]


def _backward(
    schedule: Schedule,
    given: Inputs,
    kept: dict[str, tf.TensorArray],
    read: tf.Tensor,
    d_read: tf.Tensor,
    d_hidden: tf.Tensor,
) -> Inputs:
    """The loss's slope at each input. `d_x` and `d["x"]` are its slope at x."""
    weights, width = given.weights, given.start.shape[1]
    to_read = [tf.transpose(kernel) for kernel in tf.split(weights.lstm_kernel, 4)[1:]]
    to_asked = [tf.transpose(kernel) for kernel in tf.split(weights.sought_kernel, 2)]
    to_command_query, to_sought = map(tf.transpose, (weights.command_query, weights.grid_query))
    by_row = {"hidden": given.start, "cell": given.start, "commands": given.commands}
    if not schedule.recursive:
        by_row["views"] = given.views
    d_read_did, d_read_said, d_read_seen = tf.split(d_read, 3, axis=1)

    def step(index: tf.Tensor, now: Callable[[tf.Tensor], tf.Tensor], d: Named) -> Any:
        was = {name: values.read(index) for name, values in kept.items()}
        d = d | _joined({name: d[name] for name in by_row}, schedule.going[index])
        lstm = tf.raw_ops.LSTMBlockCellGrad(
            x=was["read"],
            h_prev=was["before"],
            cs=was["co"],  # only peepholes read it
            h_grad=d["hidden"] + now(d_hidden),
            cs_grad=d["cell"],
            **{name: was[name] for name in ("cs_prev", *_GATES)},
            **weights.for_lstm(),
        )
        by_said, by_seen, by_before = (lstm.dicfo @ kernel for kernel in to_read)
        d_seen = by_seen + now(d_read_seen)
        grid = slopes(
            d_seen, was["grid_weights"], was["grid_mixed"], was["view"], weights.grid_energy
        )
        d_sought = tf.raw_ops.TanhGrad(y=was["sought"], dy=grid.query @ to_sought)
        asked_before, asked_said = (d_sought @ kernel for kernel in to_asked)
        d_said = by_said + asked_said + now(d_read_said)
        command = slopes(
            d_said,
            was["command_weights"],
            was["command_mixed"],
            was["commands"],
            weights.command_energy,
        )
        carried = {
            "hidden": by_before + asked_before + command.query @ to_command_query,
            "cell": lstm.cs_prev_grad,
            "commands": d["commands"] + command.keys,
            "command_energy": d["command_energy"] + command.energy,
            "grid_energy": d["grid_energy"] + grid.energy,
        }
        found = {"gates": lstm.dicfo, "sought": d_sought, "said": d_said}
        found |= {"grid_query": grid.query, "command_query": command.query}
        if not schedule.recursive:
            return carried | {"views": d["views"] + grid.keys}, found | {"seen": d_seen}
        one_use = (tf.expand_dims(x, 1) for x in (was["grid_weights"], d_seen))
        return carried, found | {"views": as_values(*one_use) + grid.keys}

    start = {
        name: tf.zeros_like(getattr(weights, name)) for name in ("command_energy", "grid_energy")
    }
    start |= {name: values[:0] for name, values in by_row.items()}
    names: tuple[str, ...] = ("gates", "sought", "said", "grid_query", "command_query")
    names += ("views" if schedule.recursive else "seen",)
    d, each = _loop(schedule.going, step, start, names, backwards=True)
    d |= {name: steps.concat() for name, steps in each.items()}

    def by_example(packed: tf.Tensor) -> tf.Tensor:
        shape = [schedule.going[0], tf.size(schedule.going), tf.shape(packed)[1]]
        return tf.scatter_nd(schedule.places, packed, shape)

    def over_steps(attention: str, d_contexts: tf.Tensor) -> tf.Tensor:
        return as_values(by_example(_packed(kept[attention])), by_example(d_contexts))

    if not schedule.recursive:
        d["views"] += over_steps("grid_weights", d["seen"])
    before = _packed(kept["before"])
    found = Inputs(
        did=d_read_did + tf.matmul(d["gates"], weights.lstm_kernel[:width], transpose_b=True),
        start=d["hidden"] + d["cell"],
        commands=d["commands"] + over_steps("command_weights", d["said"]),
        views=d["views"],
        weights=Weights(
            command_query=_over_rows(before, d["command_query"]),
            command_energy=d["command_energy"],
            sought_kernel=_over_rows(_packed(kept["asked"]), d["sought"]),
            sought_bias=tf.reduce_sum(d["sought"], 0),
            grid_query=_over_rows(_packed(kept["sought"]), d["grid_query"]),
            grid_energy=d["grid_energy"],
            lstm_kernel=tf.concat([_over_rows(x, d["gates"]) for x in (read, before)], 0),
            lstm_bias=tf.reduce_sum(d["gates"], 0),
        ),
    )
    shaped: Inputs = tf.nest.map_structure(lambda d, x: tf.ensure_shape(d, x.shape), found, given)
    return shaped


def _joined(carried: Named, rows: tf.Tensor) -> Named:
    """With zeros for the examples whose last step this is. `tf.pad` is slower."""
    joining = rows - tf.shape(carried["cell"])[:1]

    def longer() -> Named:
        zeros = {n: tf.zeros(tf.concat([joining, tf.shape(x)[1:]], 0)) for n, x in carried.items()}
        return {name: tf.concat([values, zeros[name]], 0) for name, values in carried.items()}

    joined: Named = tf.cond(joining[0] > 0, longer, lambda: carried)
    return joined


def _loop(
    going: tf.Tensor, step: Any, start: Named, names: tuple[str, ...], backwards: bool
) -> tuple[Named, dict[str, tf.TensorArray]]:
    """What `step` carries, at the end, and what it gave at each step under each of `names`."""
    steps, firsts = tf.size(going), tf.cumsum(going, exclusive=True)

    def body(done: tf.Tensor, carried: Named, lists: list[tf.TensorArray]) -> Any:
        index = steps - 1 - done if backwards else done
        first, last = firsts[index], firsts[index] + going[index]
        carried, given = step(index, lambda packed: packed[first:last], carried)
        return (
            done + 1,
            carried,
            [a.write(index, given[n]) for a, n in zip(lists, names, strict=True)],
        )

    lists = [
        tf.TensorArray(tf.float32, steps, clear_after_read=False, infer_shape=False) for _ in names
    ]
    unknown = dict.fromkeys(start, tf.TensorShape(None))
    _, carried, lists = tf.while_loop(
        lambda done, *_: done < steps,
        body,
        (0, start, lists),
        shape_invariants=(tf.TensorShape([]), unknown, [None] * len(names)),
        parallel_iterations=1,
    )
    return carried, dict(zip(names, lists, strict=True))


def _packed(steps: tf.TensorArray) -> tf.Tensor:
    return tf.ensure_shape(steps.concat(), [None, None])


def _over_rows(inputs: tf.Tensor, d_outputs: tf.Tensor) -> tf.Tensor:
    return tf.matmul(inputs, d_outputs, transpose_a=True)
