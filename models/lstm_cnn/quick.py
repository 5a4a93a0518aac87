"""The LSTM/CNN's own weights and results, by the quickest means that we found for a CPU."""

from typing import Any

import keras
import tensorflow as tf

from worldstep.data.tokenizer import PAD
from worldstep.models.lstm_cnn.fused_lstm import both_ways
from worldstep.models.lstm_cnn.policy import LstmCnn
from worldstep.models.lstm_cnn.sparse_convolution import as_one_kernel, convolve
from worldstep.models.policy import Memory, Policy, distinct_rows
from worldstep.models.rollout import take_rows

_MASKS = 512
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
        if not self.recursive:
            return self._look(state, training)
        distinct, which = distinct_rows(state)
        return tf.gather(self._look(distinct, training), which)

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

        given = {"did": plain.did(tf.gather_nd(previous, places), training)}
        if self.recursive:
            given["view"] = self.look(tf.gather_nd(states, places), training)
        outputs = self._decode(take_rows(memory, order), given, going)
        # The two output layers are linear, and so are one product.
        logits = outputs @ (plain.readout.kernel @ plain.head.kernel)
        return plain.of_actions(
            tf.scatter_nd(places, logits, [size, tf.shape(previous)[1], logits.shape[1]])
        )

    def _decode(self, memory: Memory, given: Memory, going: tf.Tensor) -> tf.Tensor:
        """The readout's inputs. They and `given` hold the `going` rows of each step in turn."""
        plain, steps = self.plain, tf.size(going)

        def by_step(shape: tf.TensorShape) -> tf.TensorArray:
            return tf.TensorArray(
                tf.float32, steps, element_shape=[None, *shape], infer_shape=False
            )

        each = {name: by_step(x.shape[1:]).split(x, going) for name, x in given.items()}

        def step(index: tf.Tensor, memory: Memory, outputs: tf.TensorArray) -> Any:
            memory = {name: _first_rows(x, going[index]) for name, x in memory.items()}
            view = each["view"].read(index) if self.recursive else memory["first_view"]
            did, hidden = each["did"].read(index), memory["hidden"]
            contexts = plain.attend(memory, hidden, view)
            hidden, (_, cell) = plain.decoder(
                tf.concat([did, *contexts], 1), [hidden, memory["cell"]]
            )
            outputs = outputs.write(index, tf.concat([did, hidden, *contexts], 1))
            return index + 1, memory | {"hidden": hidden, "cell": cell}, outputs

        shapes = {name: tf.TensorShape([None, *x.shape[1:]]) for name, x in memory.items()}
        *_, outputs = tf.while_loop(
            lambda index, *_: index < steps,
            step,
            (0, memory, by_step(plain.readout.kernel.shape[:1])),
            shape_invariants=(tf.TensorShape([]), shapes, None),
        )
        return outputs.concat()

    def _read(self, tokens: tf.Tensor, training: bool) -> Memory:
        plain = self.plain
        tokens = tf.ragged.boolean_mask(tokens, plain.known(tokens)).to_tensor(PAD)
        mask = tokens != PAD
        return plain.remember(*both_ways(plain.encoder, plain.embed(tokens, training), mask), mask)

    def _look(self, state: tf.Tensor, training: bool) -> tf.Tensor:
        plain = self.plain
        size, slots, fields = keras.ops.shape(state)
        cells = tf.reshape(state, [-1, fields])
        filled = tf.cast(tf.where(tf.reduce_sum(cells, axis=1))[:, 0], tf.int32)
        features = convolve(
            filled,
            plain.hot(tf.gather(cells, filled)),
            (size, *plain.world.layout.extent(slots)),
            as_one_kernel([layer.kernel for layer in plain.convolutions]),
        )
        bias = tf.concat([layer.bias for layer in plain.convolutions], 0)
        features = tf.nn.relu(tf.nn.bias_add(features, bias))
        if training and plain.grid_dropout.rate:
            features *= self._masks(size * slots, bias.shape[0])
        keys = plain.grid_attention.key(features)
        return tf.reshape(keys, [size, slots, keys.shape[1]])

    def _masks(self, cells: tf.Tensor, channels: int) -> tf.Tensor:
        """Each cell takes a dropout mask from a fresh pool, as random numbers are slow to draw."""
        dropout = self.plain.grid_dropout
        pool = dropout(tf.ones([_MASKS, channels]), training=True)
        return tf.gather(
            pool, keras.random.randint([cells], 0, _MASKS, seed=dropout.seed_generator)
        )


def _first_rows(values: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    # Unlike `values[:count]`, this copies nothing either way while no row is dropped.
    rest = values.shape.rank - 1
    kept = tf.slice(values, [0] * (1 + rest), [count, *[-1] * rest])
    return tf.ensure_shape(kept, [None, *values.shape[1:]])
