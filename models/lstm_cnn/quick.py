"""The LSTM/CNN's own weights and results, by the quickest means that we found for a CPU."""

import tensorflow as tf

from worldstep.data.tokenizer import PAD
from worldstep.models.lstm_cnn.forced_decoder import Inputs, Schedule, decode
from worldstep.models.lstm_cnn.fused_lstm import both_ways, fused_weights
from worldstep.models.lstm_cnn.policy import LstmCnn
from worldstep.models.lstm_cnn.quick_grid import look, look_along
from worldstep.models.policy import IMPOSSIBLE, Memory, Policy, distinct_rows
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
        return look(self.plain, state, training)

    def step(
        self, memory: Memory, view: tf.Tensor, previous: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Memory]:
        return self.plain.step(memory, view, previous, training)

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
            views = look_along(plain, tf.gather_nd(states, places), training)
        else:
            views = memory["first_view"]
        penalty = tf.where(memory["command_mask"], 0.0, IMPOSSIBLE)
        did = plain.did(tf.gather_nd(previous, places), training)
        read, hidden = decode(
            Schedule(going, tf.stack([packed.values, steps], 1), penalty, self.recursive),
            Inputs(
                did,
                memory["hidden"],
                memory["command"],
                views,
                plain.command_attention.query.kernel,
                plain.command_attention.energy.kernel,
                plain.grid_query.kernel,
                plain.grid_query.bias,
                plain.grid_attention.query.kernel,
                plain.grid_attention.energy.kernel,
                *fused_weights(plain.decoder),
            ),
        )
        # The two output layers are linear, and so are one product.
        from_did, from_hidden, *from_contexts = tf.split(
            plain.readout.kernel @ plain.head.kernel, 4
        )
        logits = read @ tf.concat([from_did, *from_contexts], 0) + hidden @ from_hidden
        return plain.of_actions(
            tf.scatter_nd(places, logits, [size, tf.shape(previous)[1], logits.shape[1]])
        )

    def _read(self, tokens: tf.Tensor, training: bool) -> Memory:
        plain = self.plain
        tokens = tf.ragged.boolean_mask(tokens, plain.known(tokens)).to_tensor(PAD)
        mask = tokens != PAD
        return plain.remember(*both_ways(plain.encoder, plain.embed(tokens, training), mask), mask)
