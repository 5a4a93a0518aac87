"""The files that describe a tracker, beside its model card."""

import json
import os
from typing import Any

from worldstep.data.utils import files
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.data.worlds.form.schema import Schema
from worldstep.models import weight_names
from worldstep.models.form.ontology import Ontology

SCHEMA = "schema.json"
EXTRAS = "assets.extra"

_ONTOLOGY = "ontology.json"


def write_schema(folder: str, schema: Schema) -> None:
    text = json.dumps(schema.to_json_schema(), indent=2, ensure_ascii=False)
    files.write_bytes(os.path.join(folder, SCHEMA), text.encode() + b"\n")


def read_schema(export: str) -> Schema:
    return Schema.read(os.path.join(export, EXTRAS, SCHEMA))


def write_ontology(export: str, ontology: Ontology) -> None:
    write_schema(os.path.join(export, EXTRAS), ontology.schema)
    write_json(os.path.join(export, EXTRAS, _ONTOLOGY), ontology.to_json())


def read_ontology(export: str) -> Ontology:
    document = read_json(os.path.join(export, EXTRAS, _ONTOLOGY))
    return Ontology.from_json(read_schema(export), document)


def named_weights(head: Any) -> dict[str, Any]:
    """Returns a head's weights by their names, spelt so that TensorFlow need not escape them."""
    found = weight_names.named_weights(head)
    return {name.replace("/", "_"): weight for name, weight in found.items()}
