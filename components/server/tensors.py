"""Reads and writes the JSON of TensorFlow Serving's predict and metadata calls."""

import base64
import os
from typing import Any, NamedTuple

import numpy as np
import orjson

from worldstep.components.run.exports import GRAPH
from worldstep.components.server.batching import Run
from worldstep.components.server.bodies import read_json
from worldstep.components.server.limits import MAX_ROWS
from worldstep.components.server.servables import DEFAULT_SIGNATURE, Servable, Shapes, text_hint
from worldstep.data.errors import InputError, excerpt
from worldstep.data.utils import files
from worldstep.data.utils.limits import at_most
from worldstep.models.saved.loaded import Arrays


class PredictRequest(NamedTuple):
    run: Run[Arrays, Arrays]
    inputs: Arrays
    by_row: bool
    cost: int


def read_request(body: bytes, servable: Servable) -> PredictRequest:
    """Raises `InputError` for whatever TensorFlow Serving would refuse, or is past a limit."""
    request = read_json(body)
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("the body must be an object with either 'instances' or 'inputs'")
    signature = request.get("signature_name", "")
    signature = DEFAULT_SIGNATURE if signature == "" else signature
    if not isinstance(signature, str) or signature not in servable.signatures:
        known = ", ".join(sorted(servable.signatures))
        raise InputError(f"Serving signature name: {excerpt(signature)} not found; it has {known}")

    run, shapes, cost = servable.signatures[signature]
    hint = text_hint(servable.text_signature) if signature == DEFAULT_SIGNATURE else ""
    if not shapes and request.get("inputs") != {}:
        raise InputError(f'{signature} has no inputs, so send "inputs": {{}}')
    if by_row := "instances" in request:
        if not isinstance(request["instances"], list):
            raise InputError("'instances' must be a list")
        at_most(MAX_ROWS, len(request["instances"]), "the request has {} rows")
        rows = [_named(row, shapes, hint) for row in request["instances"]]
        columns = {name: [row[name] for row in rows] for name in shapes}
    else:
        columns = _named(request["inputs"], shapes, hint)
    inputs = {name: _tensor(name, columns[name], shape) for name, shape in shapes.items()}
    if len({len(values) for values in inputs.values()}) > 1:
        raise InputError(f"{' and '.join(shapes)} must have the same number of rows")
    return PredictRequest(run, inputs, by_row, cost(inputs))


def write_response(outputs: Arrays, by_row: bool) -> bytes:
    """A lone output goes without its name."""
    columns = {name: values.tolist() for name, values in outputs.items()}
    if len(columns) == 1:
        [found] = columns.values()
    elif by_row:
        found = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    else:
        found = columns
    document = {"predictions" if by_row else "outputs": found}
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


def _named(value: Any, shapes: Shapes, hint: str) -> dict[str, Any]:
    """A signature with one input may be given its value without the name."""
    if len(shapes) == 1 and (not isinstance(value, dict) or "b64" in value):
        return dict.fromkeys(shapes, value)
    if not isinstance(value, dict) or value.keys() != shapes.keys():
        given = list(value) if isinstance(value, dict) else value
        raise InputError(
            f"the inputs must be named {' and '.join(shapes)}, not {excerpt(given)}{hint}"
        )
    return value


def _tensor(name: str, value: Any, shape: tuple[int | None, ...]) -> Any:
    rows = value if shape else [value]
    if not (isinstance(rows, list) and all(isinstance(row, list) for row in rows)):
        raise InputError(f"{name} must be {'a list for each row' if shape else 'a list'}")
    if not value:
        raise InputError("the request has no rows")
    if len(lengths := {*map(len, rows), *filter(None, shape)}) > 1:
        length = f"a length of {shape[0]}" if shape[0] else "the same length"
        raise InputError(f'every row of {name} must have {length}; pad the short ones with ""')
    tensor = np.empty((len(rows), *lengths), object)
    for at, row in enumerate(rows):
        tensor[at] = [_text(name, item) for item in row]
    return tensor if shape else tensor[0]


def _text(name: str, value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not (isinstance(value, dict) and value.keys() == {"b64"}):
        raise InputError(f"{name} must hold strings, not {excerpt(value)}")
    try:
        return base64.b64decode(value["b64"], validate=True)
    except (TypeError, ValueError):
        raise InputError(f"{name} holds a 'b64' that is not Base64") from None
