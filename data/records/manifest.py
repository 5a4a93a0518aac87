"""A summary of prepared records: what a model needs to know before it is built."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.versioned_json import read_json, write_json

MANIFEST = "manifest.json"
PREPARE_AGAIN = "Delete the run's work/, which loses no result or checkpoint, and run it again"


@dataclass
class Manifest:
    """Counts that are summed over the shards. Words and actions are counted in train alone."""

    # By split: episodes, synthetic (episodes), labelled, unlabelled, acted, impossible (turns).
    splits: dict[str, Counter[str]] = field(default_factory=dict)
    words: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    # The largest in train and dev: instruction and episode (words), turns, actions (in a turn).
    longest: Counter[str] = field(default_factory=Counter)
    shard_bytes: Counter[str] = field(default_factory=Counter)  # by path within the records
    # Only for states that are text, whose words are counted once an episode. `longest` then has a
    # state too. The kinds, which are those of `entries.kind_of`, are counted in train and dev.
    state_words: Counter[str] = field(default_factory=Counter)
    state_kinds: Counter[str] = field(default_factory=Counter)
    state_phrases: Counter[str] = field(default_factory=Counter)  # whole states, such as "empty"

    @staticmethod
    def merge(parts: Iterable["Manifest"]) -> "Manifest":
        total = Manifest()
        for part in parts:
            for split, counts in part.splits.items():
                total.splits.setdefault(split, Counter()).update(counts)
            total.words.update(part.words)
            total.actions.update(part.actions)
            total.shard_bytes.update(part.shard_bytes)
            total.state_words.update(part.state_words)
            total.state_kinds.update(part.state_kinds)
            total.state_phrases.update(part.state_phrases)
            total.longest |= part.longest
        return total

    def save(self, folder: str) -> None:
        document = {name: dict(sorted(counts.items())) for name, counts in vars(self).items()}
        write_json(os.path.join(folder, MANIFEST), document)

    def check_shards(self, folder: str) -> None:
        """Checks each shard's size, since one cut between two records would be read silently."""
        for name, expected in self.shard_bytes.items():
            path = os.path.join(folder, name)
            if (found := files.size(path) if files.exists(path) else 0) != expected:
                cause = f"this record file has {found:,} bytes, not {expected:,}"
                raise InputError(f"{path}: {cause}. {PREPARE_AGAIN}")

    @staticmethod
    def load(folder: str) -> "Manifest":
        document = read_json(os.path.join(folder, MANIFEST))
        splits = {name: Counter(counts) for name, counts in document.pop("splits").items()}
        return Manifest(splits, **{name: Counter(counts) for name, counts in document.items()})
