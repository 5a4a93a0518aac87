"""Encodes the train and dev splits, with altered copies of train, and writes them to disk."""

import random
from collections.abc import Iterable, Iterator

from worldstep.data.episode import Episode
from worldstep.data.records.replay import chunked_by_cost
from worldstep.data.utils.progress import Progress, report
from worldstep.models.form import examples
from worldstep.models.form.augmentation import Augmenter
from worldstep.models.form.encoding import ExampleMaker

_WANTED_TURNS = 12_500  # Copies bring a small train split up to about this size.
_COPIES = 0.1, 5.0  # the fewest and the most, for each conversation
_SMALL_SPLIT, _TURNS_SEEN, _GROWTH = 2500, 40_000, 0.65
_FEWEST_STEPS = 150
_TURNS_AT_ONCE = 512
_SHARD_BYTES = 2**26


def copies_for(turns: int) -> float:
    """Returns how many altered copies each conversation of train gets, on average."""
    return min(max(_COPIES[0], _WANTED_TURNS / turns - 1), _COPIES[1])


def steps_for(turns: int, conversations: int, batch_size: int) -> int:
    """Returns how long to train. A larger train split needs more steps, and fewer epochs."""
    seen = _TURNS_SEEN * (turns / _SMALL_SPLIT) ** _GROWTH
    return max(_FEWEST_STEPS, round(seen * conversations / turns / batch_size))


def with_copies(
    episodes: Iterable[Episode], augmenter: Augmenter, copies: float
) -> Iterator[list[Episode]]:
    """Yields each conversation with its copies, which share the turns that they did not alter."""
    for number, episode in enumerate(episodes):
        count = int((number + 1) * copies) - int(number * copies)
        yield [episode, *(augmenter.copy_of(episode) for _ in range(count))]


def write_split(
    root: str, split: str, groups: Iterable[list[Episode]], total: int, make: ExampleMaker
) -> None:
    """Encodes `total` groups of conversations, and writes them in shuffled shards."""

    def encoded() -> Iterator[examples.Example]:
        done = 0
        for chunk in chunked_by_cost(groups, _turns_in, _TURNS_AT_ONCE):
            report(Progress(f"Encoding {split}", done, total))
            yield from make([episode for group in chunk for episode in group])
            done += len(chunk)
        report(Progress(f"Encoding {split}", total, total))

    shards = chunked_by_cost(encoded(), lambda example: example.features.nbytes, _SHARD_BYTES)
    for number, shard in enumerate(shards):
        random.Random(number).shuffle(shard)
        examples.write_shard(root, split, number, shard)


def _turns_in(episodes: list[Episode]) -> int:
    return sum(len(episode.instructions) for episode in episodes)
