"""Makes a SavedModel quicker to load, by merging the equal constants of each of its functions.

Tracing writes a node for every literal, and those are nearly half of a graph's nodes.
"""

import os
from typing import Any

from tensorflow.core.protobuf import saved_model_pb2

from worldstep.data.utils import files


def merge_constants(export: str) -> None:
    path = os.path.join(export, "saved_model.pb")
    with files.open_binary(path) as file:
        saved = saved_model_pb2.SavedModel.FromString(file.read())
    for function in saved.meta_graphs[0].graph_def.library.function:
        _merge(function)
    files.write_bytes(path, saved.SerializeToString(deterministic=True))


def _merge(function: Any) -> None:
    awaited = {name[1:] for node in function.node_def for name in node.input if name[0] == "^"}
    first: dict[tuple[bytes, str], str] = {}
    renamed: dict[str, str] = {}
    kept = []
    for node in function.node_def:
        if node.op == "Const" and not node.input and node.name not in awaited:
            key = node.attr["value"].SerializeToString(deterministic=True), node.device
            if first.setdefault(key, node.name) != node.name:
                renamed[f"{node.name}:output:0"] = f"{first[key]}:output:0"
                continue
        kept.append(node)
    for node in kept:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    for output, name in list(function.ret.items()):
        function.ret[output] = renamed.get(name, name)
    del function.node_def[:]
    function.node_def.extend(kept)
