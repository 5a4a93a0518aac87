"""The LSTM/CNN's own weights and results, by the quickest means that we found for a CPU."""

import tensorflow as tf

from worldstep.data.tokenizer import PAD
from worldstep.models.lstm_cnn.forced_decoder import Inputs, Schedule, decode
from worldstep.models.lstm_cnn.fused_lstm import both_ways
from worldstep.models.lstm_cnn.policy import LstmCnn
from worldstep.models.lstm_cnn.quick_grid import QuickGrid
from worldstep.models.lstm_cnn.quick_step import Weights, output_kernels, take_step
from worldstep.models.policy import IMPOSSIBLE, NO_ACTION, Memory, Past, Policy, distinct_rows
from worldstep.models.rollout import take_rows

_ROWS = 8  # are dropped at a time, as each new shape has to be planned for


class QuickLstmCnn(Policy):
    def __init__(self, plain: LstmCnn) -> None:
        super().__init__(name="quick")
        self.plain, self.recursive = plain, plain.recursive

    def read(self, tokens: tf.Tensor, training: bool) -> Memory:
        if training:  # dropout makes every copy of a command different
            return self._read(tokens, training)
        distinct, which = distinct_rows(tokens)
        return {name: tf.gather(x, which) for name, x in self._read(distinct, training).items()}

    def look(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        return QuickGrid(self.plain, tf.shape(state)[1]).look(state, training)

    def step(
        self, memory: Memory, view: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        return self.plain.step(memory, view, previous, training)

    def for_decoding(self, slots: tf.Tensor) -> Policy:
        return _Decoding(self.plain, slots)

    def retrace(
        self,
        memory: Memory,
        states: tf.Tensor,
        previous: tf.Tensor,
        lengths: tf.Tensor,
        training: bool,
    ) -> tf.Tensor:
        """Takes the longest examples first, and drops each from the batch once it has ended."""
        plain, size = self.plain, tf.shape(lengths)[0]
        order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        going = tf.reduce_sum(
            tf.cast(lengths > tf.range(tf.reduce_max(lengths))[:, None], tf.int32), 1
        )
        going = tf.minimum((going + _ROWS - 1) // _ROWS * _ROWS, size)  # at each step
        packed = tf.ragged.range(going)
        steps = tf.cast(packed.value_rowids(), tf.int32)
        places = tf.stack([tf.gather(order, packed.values), steps], axis=1)

        memory = take_rows(memory, order)
        if self.recursive:
            grid = QuickGrid(plain, tf.shape(states)[2])
            views = grid.look_along(tf.gather_nd(states, places), training)
        else:
            views = memory["first_view"]
        penalty = tf.where(memory["command_mask"], 0.0, IMPOSSIBLE)
        did = plain.did(tf.gather_nd(previous, places), training)
        read, hidden = decode(
            Schedule(going, tf.stack([packed.values, steps], 1), penalty, self.recursive),
            Inputs(did, memory["hidden"], memory["command"], views, Weights.of(plain)),
        )
        from_read, from_hidden = output_kernels(plain)
        logits = read @ from_read + hidden @ from_hidden
        return plain.of_actions(
            tf.scatter_nd(places, logits, [size, tf.shape(previous)[1], logits.shape[1]])
        )

    def _read(self, tokens: tf.Tensor, training: bool) -> Memory:
        plain = self.plain
        tokens = tf.ragged.boolean_mask(tokens, plain.known(tokens)).to_tensor(PAD)
        mask = tokens != PAD
        return plain.remember(*both_ways(plain.encoder, plain.embed(tokens, training), mask), mask)


class _Decoding(QuickLstmCnn):
    """With all that depends on the weights alone worked out once, and not at every step."""

    def __init__(self, plain: LstmCnn, slots: tf.Tensor) -> None:
        super().__init__(plain)
        self._grid, self._laid_out = QuickGrid(plain, slots), Weights.of(plain)
        self._did = plain.did(tf.range(NO_ACTION, len(plain.world.actions)), training=False)
        self._from_read, self._from_hidden = output_kernels(plain)

    def situate(self, state: tf.Tensor, past: Past, training: bool) -> Memory:
        if not self.recursive:
            return {"first_view": self._grid.look(state, training)}
        return dict(zip(("objects", "features"), self._grid.objects(state), strict=True))

    def view(self, memory: Memory, state: tf.Tensor) -> tf.Tensor:
        if not self.recursive:
            return memory["first_view"]
        return self._grid.look_again(memory["objects"], memory["features"], state)

    def step(
        self, memory: Memory, view: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        did = tf.gather(self._did, previous - NO_ACTION)
        penalty = tf.where(memory["command_mask"], 0.0, IMPOSSIBLE)
        *_, read, lstm = take_step(
            self._laid_out, memory["hidden"], memory["cell"], did, memory["command"], penalty, view
        )
        logits = read @ self._from_read + lstm.h @ self._from_hidden
        return self.plain.of_actions(logits), {"hidden": lstm.h, "cell": lstm.cs}
