"""The routes of TensorFlow Serving's REST API: a model's status, its metadata, and predict."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response

from worldstep.components.server import tensors
from worldstep.components.server.bodies import json_body
from worldstep.components.server.errors import NotFound
from worldstep.components.server.versions import ServedModel

router = APIRouter(prefix="/v1/models", tags=["TensorFlow Serving's API"])

_STATE, _SAID = "1:_ 2:g 3:ppp 4:oo 5:r 6:_ 7:yy", ["pour the green one into the last beaker"]
_FOLLOW: dict[str, Any] = {"signature_name": "follow"}
_PREDICT_BODY = json_body(
    {
        "alchemy, in rows": _FOLLOW | {"instances": [{"state": _STATE, "instructions": _SAID}]},
        "alchemy, in columns": _FOLLOW | {"inputs": {"state": [_STATE], "instructions": [_SAID]}},
    }
)


def served(request: Request, name: str) -> ServedModel:
    models: dict[str, ServedModel] = request.app.state.models
    if name not in models:
        raise NotFound(f"Servable not found for request: Latest({name})")
    return models[name]


@router.post("/{name}:predict", openapi_extra=_PREDICT_BODY)
@router.post("/{name}/versions/{version}:predict", openapi_extra=_PREDICT_BODY)
async def predict(request: Request, name: str, version: int | None = None) -> Response:
    """Runs a signature on `instances`, which are rows, or on `inputs`, which are columns."""
    model, body = served(request, name), await request.body()
    loaded = await model.version(version)
    asked = tensors.read_request(body, loaded)
    outputs = await model.run(asked.run, asked.inputs, asked.cost)
    return Response(tensors.write_response(outputs, asked.by_row), media_type="application/json")


@router.get("/{name}")
@router.get("/{name}/versions/{version}")
async def status(request: Request, name: str, version: int | None = None) -> dict[str, Any]:
    """Lists the version that is being served, and any newer one that does not load."""
    model = served(request, name)
    failed = model.failed.items()
    states = [
        _status(number, "END", "UNKNOWN", cause)
        for number, cause in failed
        if version in (None, number)
    ]
    if version not in model.failed:
        states.insert(0, _status((await model.version(version)).number, "AVAILABLE", "OK", ""))
    return {"model_version_status": states}


@router.get("/{name}/metadata")
@router.get("/{name}/versions/{version}/metadata")
async def metadata(request: Request, name: str, version: int | None = None) -> dict[str, Any]:
    """Describes the inputs and outputs of each signature."""
    loaded = await served(request, name).version(version)
    signatures = await asyncio.to_thread(tensors.signature_defs, loaded.export.folder)
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(loaded.number)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _status(number: int, state: str, code: str, message: str) -> dict[str, Any]:
    status = {"error_code": code, "error_message": message}
    return {"version": str(number), "state": state, "status": status}
