"""The booking task's schema and splits. No two splits share a guest's or a restaurant's name."""

import random
from collections.abc import Iterator
from typing import Any

import orjson

from worldstep.data.episode import FORM_WORLD, SYNTHETIC, Episode
from worldstep.data.generators.bookings import values
from worldstep.data.generators.bookings.conversation import Conversation
from worldstep.data.generators.options import GeneratorOptions

SIZES = {"train": 800, "dev": 200, "test": 400}

SCHEMA: dict[str, Any] = {
    "title": "Booking",
    "type": "object",
    "properties": {
        "restaurant": {"type": "string", "description": "The restaurant's name"},
        "area": {"enum": list(values.AREAS), "description": "The part of town"},
        "day": {"enum": list(values.DAYS)},
        "time": {"type": "string"},
        "party_size": {"type": "integer", "minimum": 1, "maximum": 20},
        "high_chairs": {"type": "integer", "minimum": 0, "maximum": 6},
        "outdoors": {"type": "boolean", "description": "Whether the table is outside"},
        "diets": {"type": "array", "items": {"enum": list(values.DIETS)}, "uniqueItems": True},
        "guest": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "phone": {"type": "string"}},
            "required": ["name"],
        },
    },
    "required": ["restaurant", "day", "time", "party_size", "guest"],
}


class BookingsDataset:
    def __init__(self, options: GeneratorOptions) -> None:
        self._seed = options.seed
        self.sizes = {name: min(size, options.limit(name) or size) for name, size in SIZES.items()}

    def episodes(self, split: str, start: int, stop: int) -> Iterator[Episode]:
        for position in range(start, min(stop, self.sizes[split])):
            rng = random.Random(f"{self._seed} bookings {split} {position}")
            conversation = Conversation(rng, split)
            first = conversation.state
            turns = [(*conversation.turn(), conversation.state) for _ in range(rng.randint(3, 9))]
            assistant, said, states = map(list, zip(*turns, strict=True))
            name, tags = f"{split}-{position}", {"source": SYNTHETIC}
            yield Episode(name, FORM_WORLD, first, said, states, tags=tags, assistant=assistant)

    def lines(self, split: str, start: int, stop: int) -> Iterator[bytes]:
        return (
            orjson.dumps(episode.to_json(), option=orjson.OPT_APPEND_NEWLINE)
            for episode in self.episodes(split, start, stop)
        )
