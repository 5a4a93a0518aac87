"""Builds a head for an encoder and an ontology."""

from worldstep.models.form.config import FormConfig
from worldstep.models.form.encoder import WordEncoder
from worldstep.models.form.head import Head
from worldstep.models.form.ontology import Ontology, spoken_name
from worldstep.models.form.tables import Tables


def build_head(config: FormConfig, ontology: Ontology, encoder: WordEncoder) -> Head:
    """Returns an untrained head that knows its fields and values by their words."""
    head = Head(config, Tables(ontology), encoder.width, encoder.embedding_width)
    names = [f"{spoken_name(f)} {f.description}" for f in ontology.schema.fields]
    head.field_names.assign(encoder.embedded(names))
    head.value_names.assign(encoder.embedded(head.tables.texts))
    return head
