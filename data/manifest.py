"""A summary of prepared records: what a model needs to know before it is built."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from worldstep.data.stored import read_json, write_json

MANIFEST = "manifest.json"


@dataclass
class Manifest:
    """Counts add up over shards. Words and actions are counted in train alone."""

    # By split: episodes, synthetic (episodes), labelled, acted and impossible (turns).
    splits: dict[str, Counter[str]] = field(default_factory=dict)
    words: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    # The largest in train and dev: instruction and episode (words), turns, actions (in a turn).
    longest: Counter[str] = field(default_factory=Counter)

    @staticmethod
    def merge(parts: Iterable["Manifest"]) -> "Manifest":
        total = Manifest()
        for part in parts:
            for split, counts in part.splits.items():
                total.splits.setdefault(split, Counter()).update(counts)
            total.words.update(part.words)
            total.actions.update(part.actions)
            total.longest |= part.longest
        return total

    def save(self, folder: str) -> None:
        document = {name: dict(sorted(counts.items())) for name, counts in vars(self).items()}
        write_json(os.path.join(folder, MANIFEST), document)

    @staticmethod
    def load(folder: str) -> "Manifest":
        document = read_json(os.path.join(folder, MANIFEST))
        splits = {name: Counter(counts) for name, counts in document.pop("splits").items()}
        return Manifest(splits, **{name: Counter(counts) for name, counts in document.items()})
