"""Chooses the confidence below which a model that writes states refuses, from its dev split."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import tensorflow as tf

from worldstep.data.episode import Episode
from worldstep.data.records.batches import read_records
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.models.saved.abstention import Answer
from worldstep.models.task import InstructionTask

LOST_SHARE = 0.01  # of the dev episodes that the model gets right
HIGHEST = 0.5  # An answer that is likelier than all the others together is never refused.

_MOST_EPISODES = 300


def dev_episodes(world: BaseWorld, root: str) -> Iterator[Episode]:
    """Reads dev from the prepared records, which hold only the labels within the budget."""

    def spelled(packed: bytes) -> str:
        if not isinstance(world, World):
            return packed.decode()
        values = np.frombuffer(packed, np.uint8).astype(np.int32)
        return world.format(values.reshape(-1, len(world.fields)))

    for parsed in read_records(root, "dev", seed=0, endless=False):
        columns = (parsed[name].numpy() for name in ("instructions", "states", "labelled"))
        for said, (first, *states), labelled in zip(*columns, strict=True):
            texts = [text.decode() for text in said if text]
            gold = [spelled(states[at]) if labelled[at] else None for at in range(len(texts))]
            yield Episode("dev", world.name, spelled(first), texts, gold)


def dev_threshold(task: InstructionTask, guess: Answer, dev: Iterable[Episode]) -> float:
    """An episode counts as right if its last labelled state is."""
    lowest, episodes = [], islice(dev, _MOST_EPISODES)
    while batch := list(islice(episodes, task.serving_batch)):
        counts = [len(episode.instructions) for episode in batch]
        found = guess(
            tf.constant([episode.state for episode in batch]),
            tf.constant([text for episode in batch for text in episode.instructions]),
            tf.repeat(tf.range(len(batch)), counts),
            tf.ones([len(batch)], tf.bool),
        )
        states, confidence = (
            np.split(found[name].numpy(), np.cumsum(counts)[:-1])
            for name in ("states", "confidence")
        )
        for episode, written, sure in zip(batch, states, confidence, strict=True):
            labels = [(at, gold) for at, gold in enumerate(episode.states) if gold is not None]
            for at, gold in labels[-1:]:
                ours, theirs = task.codec.comparable(tf.constant([written[at], gold.encode()]))
                if ours == theirs:
                    lowest.append(float(sure[: at + 1].min()))
    return threshold_for(lowest)


def threshold_for(lowest: Sequence[float]) -> float:
    """Returns the threshold that loses `LOST_SHARE` of episodes with these lowest confidences.

    The k-th lowest of n has a share of k / (n + 1) below it. So a few episodes give a threshold
    far under the lowest, and none give 0.
    """
    shares = np.arange(len(lowest) + 1) / (len(lowest) + 1)
    found = min(HIGHEST, float(np.interp(LOST_SHARE, shares, [0, *sorted(lowest)])))
    return found and round(found, 1 - math.floor(math.log10(found)))  # two significant figures
