"""The model card that every export holds, and finding an export by its name or folder."""

import os
from dataclasses import asdict, dataclass, field

from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.versioned_json import read_json, write_json
from worldstep.models.form.shipped import assembled
from worldstep.models.saved.shipped import shipped_models

_PLACE = os.path.join("assets.extra", "worldstep.json")


@dataclass(frozen=True)
class ModelCard:
    """What is needed to use an export. It is stored as `assets.extra/worldstep.json`."""

    worldstep_version: str
    preset: str
    data: str  # a fingerprint of what it was trained and blessed on
    world: str  # a built-in name, or module:Class
    acts: bool
    words: list[str]  # empty if it can spell any
    batch_size: int = 512  # the most episodes to give it at once
    input_limit: int | None = None  # the most tokens that it reads for one turn
    limits: str = ""  # any others, in words
    min_confidence: float = 0.0  # It refuses below this by default, as well as by its own rules.
    other_words: list[str] = field(default_factory=list)  # understood, but without weights

    @property
    def known_words(self) -> list[str]:
        return [*self.words, *self.other_words]

    def save(self, export: str) -> None:
        write_json(card_path(export), asdict(self))

    @staticmethod
    def load(export: str) -> "ModelCard":
        try:
            return ModelCard(**read_json(card_path(export)))
        except TypeError as error:
            raise InputError(f"{card_path(export)}: this file is damaged ({error})") from None


def card_path(export: str) -> str:
    return os.path.join(export, _PLACE)


def find_export(model: str) -> str:
    """Returns the SavedModel of a run, an export or a shipped name. A folder wins over a name."""
    for folder in (model, os.path.join(model, "model")):
        if files.exists(card_path(folder)):
            return folder
    shipped = shipped_models()
    if model in shipped:
        return assembled(shipped[model])
    if files.exists(model):
        raise InputError(f"{model}: not a run's folder, nor a SavedModel that worldstep exported")
    raise InputError(f"{model}: no such model; give a run's folder, or one of {', '.join(shipped)}")
