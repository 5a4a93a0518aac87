"""Builds a head for an encoder and an ontology."""

import re

from worldstep.models.form.config import FormConfig
from worldstep.models.form.encoder import WordEncoder
from worldstep.models.form.head import Head
from worldstep.models.form.ontology import Ontology
from worldstep.models.form.tables import Tables

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def build_head(config: FormConfig, ontology: Ontology, encoder: WordEncoder) -> Head:
    """Returns an untrained head that knows its fields and values by their words."""
    head = Head(config, Tables(ontology), encoder.width, encoder.embedding_width)
    names = [f"{_WORD_BREAK.sub(' ', f.path)} {f.description}" for f in ontology.schema.fields]
    head.field_names.assign(encoder.embedded(names))
    head.value_names.assign(encoder.embedded(head.tables.texts))
    return head
