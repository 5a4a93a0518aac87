"""The description that travels inside every export."""

import os
from dataclasses import asdict, dataclass

from worldstep.data.stored import read_json, write_json

_PLACE = os.path.join("assets.extra", "worldstep.json")


@dataclass(frozen=True)
class Card:
    worldstep_version: str
    preset: str
    data: str  # a fingerprint of what it was trained and blessed on
    world: str  # a built-in name, or module:Class
    acts: bool
    words: list[str]
    batch_size: int = 512  # the most episodes to give it at once

    def save(self, export: str) -> None:
        write_json(card_path(export), asdict(self))

    @staticmethod
    def load(export: str) -> "Card":
        return Card(**read_json(card_path(export)))


def card_path(export: str) -> str:
    return os.path.join(export, _PLACE)
