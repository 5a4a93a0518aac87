"""The decoder over recorded turns, with its gradient written out.

TensorFlow's own gradient of a loop keeps every intermediate, and takes a product for each weight
at each step. Here each weight takes one, over all the steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from worldstep.models.lstm_cnn.attention import as_values, attend, slopes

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
    command_query: tf.Tensor
    command_energy: tf.Tensor
    sought_kernel: tf.Tensor
    sought_bias: tf.Tensor
    grid_query: tf.Tensor
    grid_energy: tf.Tensor
    lstm_kernel: tf.Tensor  # from [did, said, seen, hidden], to the fused kernel's order of gates
    lstm_bias: tf.Tensor


def decode(schedule: Schedule, inputs: Inputs) -> tuple[tf.Tensor, tf.Tensor]:
    """Packed: what the LSTM read, which is [did, said, seen], and its hidden state after that."""

    @tf.custom_gradient
    def run(*tensors: tf.Tensor) -> Any:
        given = Inputs(*tensors)
        kept = _forward(schedule, given)
        read, hidden = (_packed(kept[name]) for name in ("read", "hidden"))
        return (read, hidden), lambda *d: _backward(schedule, given, kept, read, *d)

    read, hidden = run(*map(tf.convert_to_tensor, inputs))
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
        said = attend(
            before @ given.command_query,
            commands,
            given.command_energy,
            schedule.penalty[:rows],
        )
        asked = tf.concat([before, said.context], 1)
        sought = tf.tanh(asked @ given.sought_kernel + given.sought_bias)
        view = now(given.views) if schedule.recursive else given.views[:rows]
        seen = attend(sought @ given.grid_query, view, given.grid_energy)
        read = tf.concat([did, said.context, seen.context], 1)
        lstm = tf.raw_ops.LSTMBlockCell(
            x=read, h_prev=before, cs_prev=cell, forget_bias=0.0, cell_clip=-1.0, **_lstm(given)
        )
        kept = before, cell, read, lstm.h, asked, sought, *(getattr(lstm, g) for g in _GATES)
        kept = *kept, said.weights, said.mixed, seen.weights, seen.mixed, commands, view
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
    width = given.start.shape[1]
    to_read, to_command_query, to_asked, to_sought = map(
        tf.transpose,
        (given.lstm_kernel[width:], given.command_query, given.sought_kernel, given.grid_query),
    )
    d_did, d_said, d_seen = tf.split(d_read, 3, axis=1)

    def step(index: tf.Tensor, now: Callable[[tf.Tensor], tf.Tensor], d: Named) -> Any:
        was = {name: values.read(index) for name, values in kept.items()}
        joining = [[0, schedule.going[index] - tf.shape(d["cell"])[0]], [0, 0]]
        lstm = tf.raw_ops.LSTMBlockCellGrad(
            x=was["read"],
            h_prev=was["before"],
            cs=was["co"],  # only peepholes read it
            h_grad=tf.pad(d["hidden"], joining) + now(d_hidden),
            cs_grad=tf.pad(d["cell"], joining),
            **{name: was[name] for name in ("cs_prev", *_GATES)},
            **_lstm(given),
        )
        by_said, by_seen, by_before = tf.split(lstm.dicfo @ to_read, 3, axis=1)
        seen = by_seen + now(d_seen)
        grid = slopes(seen, was["grid_weights"], was["grid_mixed"], was["view"], given.grid_energy)
        sought = tf.raw_ops.TanhGrad(y=was["sought"], dy=grid.query @ to_sought)
        asked_before, asked_said = tf.split(sought @ to_asked, 2, axis=1)
        said = by_said + asked_said + now(d_said)
        command = slopes(
            said,
            was["command_weights"],
            was["command_mixed"],
            was["commands"],
            given.command_energy,
        )
        carried = {
            "hidden": by_before + asked_before + command.query @ to_command_query,
            "cell": lstm.cs_prev_grad,
            "commands": tf.pad(d["commands"], [*joining, [0, 0]]) + command.keys,
            "command_energy": d["command_energy"] + command.energy,
            "grid_energy": d["grid_energy"] + grid.energy,
        }
        if schedule.recursive:
            seen = (
                as_values(tf.expand_dims(was["grid_weights"], 1), tf.expand_dims(seen, 1))
                + grid.keys
            )
        else:
            carried["views"] = tf.pad(d["views"], [*joining, [0, 0]]) + grid.keys
        return carried, (lstm.dicfo, grid.query, sought, command.query, said, seen)

    start = {
        name: tf.zeros_like(getattr(given, name)) for name in ("command_energy", "grid_energy")
    }
    start |= dict.fromkeys(("hidden", "cell"), given.start[:0]) | {"commands": given.commands[:0]}
    if not schedule.recursive:
        start["views"] = given.views[:0]
    names = ("gates", "grid_query", "sought", "command_query", "said", "seen")
    d, each = _loop(schedule.going, step, start, names, backwards=True)
    gates, grid_query, sought, command_query, said, seen = (each[name].concat() for name in names)

    def by_example(packed: tf.Tensor) -> tf.Tensor:
        shape = [schedule.going[0], tf.size(schedule.going), tf.shape(packed)[1]]
        return tf.scatter_nd(schedule.places, packed, shape)

    def over_steps(weights: str, d_contexts: tf.Tensor) -> tf.Tensor:
        return as_values(by_example(_packed(kept[weights])), by_example(d_contexts))

    before = _packed(kept["before"])
    found = Inputs(
        did=d_did + tf.matmul(gates, given.lstm_kernel[:width], transpose_b=True),
        start=d["hidden"] + d["cell"],
        command_query=_over_rows(before, command_query),
        sought_kernel=_over_rows(_packed(kept["asked"]), sought),
        sought_bias=tf.reduce_sum(sought, 0),
        grid_query=_over_rows(_packed(kept["sought"]), grid_query),
        lstm_kernel=tf.concat([_over_rows(read, gates), _over_rows(before, gates)], 0),
        lstm_bias=tf.reduce_sum(gates, 0),
        commands=d["commands"] + over_steps("command_weights", said),
        views=seen if schedule.recursive else d["views"] + over_steps("grid_weights", seen),
        command_energy=d["command_energy"],
        grid_energy=d["grid_energy"],
    )
    return Inputs(*(tf.ensure_shape(slope, x.shape) for slope, x in zip(found, given, strict=True)))


def _loop(
    going: tf.Tensor, step: Any, start: Named, names: tuple[str, ...], backwards: bool
) -> tuple[Named, dict[str, tf.TensorArray]]:
    """What `step` carries, at the end, and what it gave at each step under each of `names`."""
    steps, firsts = tf.size(going), tf.cumsum(going, exclusive=True)

    def body(done: tf.Tensor, carried: Named, lists: list[tf.TensorArray]) -> Any:
        index = steps - 1 - done if backwards else done
        first, last = firsts[index], firsts[index] + going[index]
        carried, given = step(index, lambda packed: packed[first:last], carried)
        return done + 1, carried, [a.write(index, x) for a, x in zip(lists, given, strict=True)]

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


def _lstm(given: Inputs) -> dict[str, Any]:
    no_peepholes = dict.fromkeys(("wci", "wcf", "wco"), tf.zeros([given.start.shape[1]]))
    return no_peepholes | {"w": given.lstm_kernel, "b": given.lstm_bias, "use_peephole": False}


def _packed(steps: tf.TensorArray) -> tf.Tensor:
    return tf.ensure_shape(steps.concat(), [None, None])


def _over_rows(inputs: tf.Tensor, d_outputs: tf.Tensor) -> tf.Tensor:
    return tf.matmul(inputs, d_outputs, transpose_a=True)
