"""The SentencePiece tokenizer of a pretrained T5.

Padding, the end of a text and an unknown piece always have the ids 0, 1 and 2 here, as in Google's
checkpoints. Any other checkpoint is renumbered as it loads, in its vocabulary and its weights.
"""

import tensorflow as tf
import tensorflow_text as text

from worldstep.data.errors import InputError
from worldstep.data.records.tokenizer import PAD
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles

END_OF_TEXT, UNKNOWN = 1, 2
PIECE_BYTES = 64  # No word piece is longer.


def word_pieces(pretrained: PretrainedFiles) -> text.SentencepieceTokenizer:
    """Returns the tokenizer. Seeding TensorFlow frees its resource, so make it after seeding."""
    order = token_order(pretrained)
    # A SentencePiece model lists its pieces in field 1, as this message does. The rest is kept.
    model = tf.train.BytesList.FromString(pretrained.vocabulary())
    pieces = list(model.value)
    count = max(len(pieces), max(order[: UNKNOWN + 1]) + 1)
    pieces += map(_control_piece, range(len(pieces), count))
    model.value[:] = [pieces[own] for own in order[:count]]
    return text.SentencepieceTokenizer(model.SerializeToString())


def token_order(pretrained: PretrainedFiles) -> list[int]:
    """Returns the checkpoint's own id for each of ours."""
    try:
        unknown = int(text.SentencepieceTokenizer(pretrained.vocabulary()).string_to_id(" "))
    except tf.errors.OpError:
        raise InputError(f"{pretrained.source}: its spiece.model is damaged") from None
    pad, end = pretrained.token_id("pad", PAD), pretrained.token_id("eos", END_OF_TEXT)
    if pad == end:
        raise InputError(f"{pretrained.source}: its pad_token_id and eos_token_id are both {pad}")
    order = list(range(pretrained.config.get("vocab_size", UNKNOWN + 1)))
    for ours, own in enumerate(dict.fromkeys([pad, end, unknown])):
        place = order.index(own)
        order[ours], order[place] = own, order[ours]
    return order


def _control_piece(number: int) -> bytes:
    """Stands for a token that was added after the vocabulary. No text gives it."""
    name = tf.train.BytesList(value=[f"<added {number}>".encode()]).SerializeToString()
    return bytes(name) + b"\x18\x03"  # Field 3 is the kind of piece, and 3 is CONTROL.
