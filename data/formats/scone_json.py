"""Reads SCONE as lil-lab releases it. Its low-level `actions` differ from ours, and are skipped."""

from typing import Any

from worldstep.data.episode import Episode
from worldstep.data.formats.fields import Reading, required, typed


def parse_sequence(fields: dict[str, Any], reading: Reading) -> Episode:
    turns = [typed(turn, dict, "an utterance") for turn in required(fields, "utterances", list)]
    reading.uses(fields, {"identifier", "initial_env", "utterances"})
    for turn in turns:
        reading.uses(turn, {"instruction", "after_env"}, "utterances[].")
    return reading.episode(
        fields.get("identifier"),
        required(fields, "initial_env", str),
        [required(turn, "instruction", str) for turn in turns],
        [turn.get("after_env") for turn in turns],
    )
