"""A frozen, pretrained T5 encoder that gives a vector for each word."""

import keras
import tensorflow as tf

from worldstep.models.form.words import Words
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.pretrained import empty_backbone, load_weights
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.backbone.word_pieces import END_OF_TEXT, word_pieces

_DEPTHS = 0, 0.5, 1  # the layers that are read, as shares of the encoder's depth
_STEP_PIECES = 256  # Only a step of gibberish has more, and its last words then get no vector.
_WORD_CHARACTERS = 24
_STEPS_AT_ONCE = 16
_ROW = 2**16  # more bytes than a step has


class WordEncoder:
    """Reads each step alone, in lower case, so that its vectors never have to be made again."""

    def __init__(self, source: str) -> None:
        pretrained = PretrainedFiles(source)
        self._backbone = backbone = empty_backbone(pretrained, dropout=0.0)
        load_weights(backbone, pretrained, encoder_only=True)
        self.tokenizer = word_pieces(pretrained)
        self._layers = [round(share * backbone.num_layers) for share in _DEPTHS]
        self.embedding_width: int = backbone.hidden_dim
        self.width = len(self._layers) * self.embedding_width

    @property
    def weights(self) -> list[keras.Variable]:
        blocks = self._backbone.encoder_transformer_layers[: max(self._layers)]
        return [self._backbone.token_embedding.embeddings, *(w for b in blocks for w in b.weights)]

    def __call__(self, words: Words, dtype: tf.DType = tf.float32) -> tf.Tensor:
        """Returns float[words, width]: the mean over the pieces that overlap each word."""
        lower = tf.strings.lower(words.text, "utf-8")
        short = tf.strings.substr(lower, 0, _WORD_CHARACTERS, "UTF8_CHAR")
        steps = words.step[-1] + 1
        texts, row = tf.unique(tf.strings.unsorted_segment_join(short, words.step, steps))
        pieces, starts, ends = (
            part.with_row_splits_dtype(tf.int32)[:, : _STEP_PIECES - 1]
            for part in self.tokenizer.tokenize_with_offsets(texts)
        )
        # The texts are laid end to end, `_ROW` bytes apart, so that one search places every word.
        sizes = tf.strings.length(short)
        end = tf.cumsum(sizes)
        end -= tf.gather(tf.math.unsorted_segment_min(end - sizes, words.step, steps), words.step)
        end = tf.cast(end, tf.int64) + _ROW * tf.cast(tf.gather(row, words.step), tf.int64)
        start = end - tf.cast(tf.strings.length(tf.strings.strip(short)), tf.int64)
        offset = _ROW * tf.cast(pieces.value_rowids(), tf.int64)
        first = tf.searchsorted(tf.cast(ends.values, tf.int64) + offset, start, "right")
        last = tf.searchsorted(tf.cast(starts.values, tf.int64) + offset, end, "left")
        own = tf.ragged.range(first, tf.maximum(first, last), row_splits_dtype=tf.int32)
        vectors = self._piece_vectors(pieces, dtype)
        return tf.sparse.segment_mean(vectors, own.values, own.value_rowids(), tf.size(short))

    def pieces(self) -> list[str]:
        """Returns the vocabulary, in which commoner pieces come first."""
        pieces = self.tokenizer.id_to_string(tf.range(self.tokenizer.vocab_size()))
        return [piece.decode() for piece in pieces.numpy()]

    def embedded(self, texts: list[str]) -> tf.Tensor:
        """Returns float[texts, embedding_width]: the mean embedding of each text's pieces."""
        pieces = self.tokenizer.tokenize(tf.strings.lower(texts, "utf-8"))
        vectors = _unit(passes.embed(self._backbone, pieces.values))
        return _unit(tf.math.unsorted_segment_mean(vectors, pieces.value_rowids(), len(texts)))

    def _piece_vectors(self, pieces: tf.RaggedTensor, dtype: tf.DType) -> tf.Tensor:
        """Returns float[pieces, width]. Texts of like length run together, to save padding."""
        lengths = pieces.row_lengths()
        closed = tf.concat([pieces, tf.fill([tf.size(lengths), 1], END_OF_TEXT)], 1).to_tensor()
        order = tf.argsort(lengths, stable=True)
        groups = -(-tf.size(order) // _STEPS_AT_ONCE)

        def encode(group: tf.Tensor, found: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            rows = order[group * _STEPS_AT_ONCE : (group + 1) * _STEPS_AT_ONCE]
            sizes = tf.gather(lengths, rows)
            inputs = tf.gather(closed, rows)[:, : sizes[-1] + 1]
            layers = passes.encoder_layers(self._backbone, inputs, max(self._layers), dtype)
            real = tf.where(tf.reshape(tf.sequence_mask(sizes, sizes[-1] + 1), [-1]))[:, 0]
            chosen = [_unit(tf.gather(layers[layer], real)) for layer in self._layers]
            return group + 1, found.write(group, tf.concat(chosen, 1))

        empty = tf.TensorArray(
            tf.float32, groups, infer_shape=False, element_shape=[None, self.width]
        )
        _, found = tf.while_loop(lambda g, _: g < groups, encode, (0, empty), parallel_iterations=1)
        places = tf.gather(pieces.with_values(tf.range(tf.size(pieces.values))), order).values
        return tf.gather(found.concat(), tf.math.invert_permutation(places))


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    vectors = tf.cast(vectors, tf.float32)
    return vectors * tf.math.rsqrt(tf.reduce_mean(tf.square(vectors), 1, keepdims=True) + 1e-6)
