"""Reads and writes the JSON of TensorFlow Serving's predict and metadata calls."""

import base64
import os
from typing import Any, NamedTuple

import numpy as np
import orjson

from worldstep.components.run.exports import GRAPH
from worldstep.components.server.bodies import read_json
from worldstep.components.server.limits import MAX_ROWS, cost_of
from worldstep.components.server.versions import DEFAULT_SIGNATURE, Version
from worldstep.data.errors import InputError, excerpt
from worldstep.data.utils import files
from worldstep.data.utils.limits import at_most
from worldstep.models.saved.loaded import Arrays

_FOLLOW_RANKS, _DEFAULT_RANKS = {"state": 1, "instructions": 2}, {"examples": 1}
_HINT = f'. To send text, add "signature_name": "follow"; {DEFAULT_SIGNATURE} takes tf.Examples'


class PredictRequest(NamedTuple):
    signature: str
    inputs: Arrays
    by_row: bool
    cost: int


def read_request(body: bytes, version: Version) -> PredictRequest:
    """Raises `InputError` for whatever TensorFlow Serving would refuse, or is past a limit."""
    request = read_json(body)
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("the body must be an object with either 'instances' or 'inputs'")
    signature = request.get("signature_name", "")
    signature = DEFAULT_SIGNATURE if signature == "" else signature
    if not isinstance(signature, str) or signature not in version.runs:
        known = ", ".join(sorted(version.runs))
        raise InputError(f"Serving signature name: {excerpt(signature)} not found; it has {known}")

    ranks, by_row = (
        _DEFAULT_RANKS if signature == DEFAULT_SIGNATURE else _FOLLOW_RANKS,
        "instances" in request,
    )
    if by_row:
        if not isinstance(request["instances"], list):
            raise InputError("'instances' must be a list")
        at_most(MAX_ROWS, len(request["instances"]), "the request has {} rows")
        rows = [_named(row, ranks) for row in request["instances"]]
        columns = {name: [row[name] for row in rows] for name in ranks}
    else:
        columns = _named(request["inputs"], ranks)
    inputs = {name: _tensor(name, columns[name], rank) for name, rank in ranks.items()}
    if len({len(values) for values in inputs.values()}) > 1:
        raise InputError("state and instructions must have the same number of rows")
    states, said = _of_examples(inputs["examples"]) if "examples" in inputs else inputs.values()
    abstains = version.abstains and signature != DEFAULT_SIGNATURE
    return PredictRequest(signature, inputs, by_row, cost_of(states, said, abstains))


def write_response(outputs: Arrays, by_row: bool) -> bytes:
    columns = {name: values.tolist() for name, values in outputs.items()}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    document = {"predictions": list(rows)} if by_row else {"outputs": columns}
    return orjson.dumps(document, default=lambda text: text.decode(errors="replace"))


def signature_defs(export: str) -> dict[str, Any]:
    """Returns the export's signatures, as protobuf's JSON with every field written."""
    from tensorflow.core.framework.types_pb2 import DataType
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    def described(tensors: Any) -> dict[str, Any]:
        return {
            name: {
                "dtype": DataType.Name(info.dtype),
                "tensor_shape": {
                    "dim": [{"size": str(d.size), "name": d.name} for d in info.tensor_shape.dim],
                    "unknown_rank": info.tensor_shape.unknown_rank,
                },
                "name": info.name,
            }
            for name, info in sorted(tensors.items())
        }

    with files.open_binary(os.path.join(export, GRAPH)) as file:
        signatures = SavedModel.FromString(file.read()).meta_graphs[0].signature_def
    return {
        name: {
            "inputs": described(s.inputs),
            "outputs": described(s.outputs),
            "method_name": s.method_name,
        }
        for name, s in sorted(signatures.items())
    }


def _named(value: Any, ranks: dict[str, int]) -> dict[str, Any]:
    """A signature with one input may be given its value without the name."""
    if len(ranks) == 1 and (not isinstance(value, dict) or "b64" in value):
        return dict.fromkeys(ranks, value)
    if not isinstance(value, dict) or value.keys() != ranks.keys():
        given = list(value) if isinstance(value, dict) else value
        hint = _HINT if len(ranks) == 1 else ""
        raise InputError(
            f"the inputs must be named {' and '.join(ranks)}, not {excerpt(given)}{hint}"
        )
    return value


def _tensor(name: str, value: Any, rank: int) -> Any:
    rows = value if rank == 2 else [value]
    if not (isinstance(rows, list) and all(isinstance(row, list) for row in rows)):
        raise InputError(f"{name} must be {'a list' if rank == 1 else 'a list for each row'}")
    if not value:
        raise InputError("the request has no rows")
    if len({len(row) for row in rows}) > 1:
        raise InputError(
            f'every row of {name} must have the same length; pad the short ones with ""'
        )
    tensor = np.empty((len(rows), len(rows[0])), object)
    for at, row in enumerate(rows):
        tensor[at] = [_text(name, item) for item in row]
    return tensor if rank == 2 else tensor[0]


def _text(name: str, value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not (isinstance(value, dict) and value.keys() == {"b64"}):
        raise InputError(f"{name} must hold strings, not {excerpt(value)}")
    try:
        return base64.b64decode(value["b64"], validate=True)
    except (TypeError, ValueError):
        raise InputError(f"{name} holds a 'b64' that is not Base64") from None


def _of_examples(examples: Any) -> tuple[list[bytes], list[list[bytes]]]:
    from google.protobuf.message import DecodeError
    from tensorflow.core.example.example_pb2 import Example

    at_most(MAX_ROWS, len(examples), "the request has {} rows")
    try:
        features = [Example.FromString(example).features.feature for example in examples]
    except DecodeError:
        raise InputError(f"an example is not a serialized tf.Example{_HINT}") from None
    for name in _FOLLOW_RANKS:
        if any(each[name].WhichOneof("kind") not in (None, "bytes_list") for each in features):
            raise InputError(f"an example's {name} must be a bytes_list")
    return (
        [b"".join(each["state"].bytes_list.value) for each in features],
        [list(each["instructions"].bytes_list.value) for each in features],
    )
