"""Requests that TensorFlow Serving replays before it offers a version, so no user waits for one.

They are `PredictionLog` messages. The package that defines those pins its own TensorFlow, so the
four nested fields are written here.
"""

import os
from typing import Any

import tensorflow as tf

from worldstep.data.records import tfrecord
from worldstep.models.saved.loaded import OWN_DEFAULT, WITH_OPTIONS

PLACE = os.path.join("assets.extra", "tf_serving_warmup_requests")


def write_warm_up(export: str, state: str, instruction: str) -> None:
    texts: dict[str, Any] = {"state": [state], "instructions": [[instruction]]}
    example = tfrecord.serialize({"state": [state], "instructions": [instruction]})
    requests = {"follow": texts, "follow_greedy": texts, "serving_default": {"examples": [example]}}
    requests[WITH_OPTIONS] = texts | {"greedy": False, "min_confidence": OWN_DEFAULT}
    write_requests(export, requests)


def write_requests(export: str, requests: dict[str, dict[str, Any]]) -> None:
    """`requests` has the inputs for each signature."""
    path = os.path.join(export, PLACE)
    tf.io.gfile.makedirs(os.path.dirname(path))
    with tf.io.TFRecordWriter(path) as file:
        for signature, inputs in requests.items():
            request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
            for name, value in inputs.items():
                tensor = tf.make_tensor_proto(value).SerializeToString()
                request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs[name]
            file.write(_field(6, _field(1, request)))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    size, head = len(payload), bytearray([number << 3 | 2])
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + payload
