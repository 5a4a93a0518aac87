"""An exported model, loaded for use from Python."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from worldstep.data import files
from worldstep.data.episode import NO_STATE, Episode, Prediction
from worldstep.data.errors import InputError, located
from worldstep.data.formats.fields import instruction
from worldstep.data.progress import log
from worldstep.data.worlds.base import World
from worldstep.data.worlds.registry import get_world
from worldstep.models.card import Card, card_path
from worldstep.models.environment import prepare_environment

_BATCH_EPISODES = 512
_BATCH_COST = 2e7  # turns times tokens squared, which bounds the memory of attention


def load(model: str | os.PathLike[str]) -> "Follower":
    """Loads a run's folder, or a SavedModel folder that worldstep exported."""
    return Follower(find_export(os.fspath(model)))


def find_export(model: str) -> str:
    if not files.exists(model):
        raise InputError(
            f"{model}: no such model; give a run's folder, which `worldstep run` makes"
        )
    for folder in (model, os.path.join(model, "model")):
        if files.exists(card_path(folder)):
            return folder
    raise InputError(f"{model}: not a run's folder, nor a SavedModel that worldstep exported")


class Follower:
    """Follows instructions with a SavedModel. Get one from `worldstep.load`."""

    def __init__(self, export: str) -> None:
        self._card = Card.load(export)
        prepare_environment()
        import tensorflow as tf
        import tensorflow_text  # noqa: F401 (registers the tokeniser's ops)

        try:
            self._saved = tf.saved_model.load(export)  # its variables live as long as it does
        except Exception as error:  # TensorFlow and protobuf raise many kinds for a damaged file
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{export}: the SavedModel does not load ({cause})") from error
        self._signature = self._saved.signatures["follow"]

    @property
    def world(self) -> World:
        return get_world(self._card.world)

    def follow(self, state: str, instructions: Sequence[str]) -> Prediction:
        """The state after each instruction, with the actions taken and a confidence."""
        if isinstance(instructions, str) or not instructions:
            raise InputError("instructions must be a list of one or more strings")
        said = [instruction(text, turn) for turn, text in enumerate(instructions)]
        episode = Episode("0", self.world.name, self.world.canonical(state), said)
        self._warn_of_unknown_words(said)
        return self.predict([episode])[0]

    def predict(self, episodes: Iterable[Episode]) -> list[Prediction]:
        """One prediction for each episode, in order. Gold states and actions are never read."""
        return list(self.stream(episodes))

    def stream(self, episodes: Iterable[Episode]) -> Iterator[Prediction]:
        """The same as `predict`, without holding everything in memory."""
        for batch in _batches(episodes):
            yield from self._predict(batch)

    def _predict(self, batch: list[Episode]) -> Iterator[Prediction]:
        import tensorflow as tf

        for episode in batch:
            if episode.world != self.world.name:
                cause = f"this is a {episode.world} episode, and the model plays {self.world.name}"
                raise located(episode.place, cause)
        turns = max(len(episode.instructions) for episode in batch)
        padded = [[*e.instructions, *[""] * (turns - len(e.instructions))] for e in batch]
        outputs = self._signature(
            state=tf.constant([episode.state for episode in batch]),
            instructions=tf.constant(padded, tf.string),
        )
        columns = {name: values.numpy().tolist() for name, values in outputs.items()}
        for row, episode in enumerate(batch):
            if not columns["valid"][row]:
                raise located(episode.place, f"{episode.state!r} is not a {episode.world} state")
            yield self._prediction(episode, {name: rows[row] for name, rows in columns.items()})

    def _prediction(self, episode: Episode, row: dict[str, Any]) -> Prediction:
        turns = len(episode.instructions)
        states = [state.decode() for state in row["states"][:turns]]
        joined: list[str] = [text.decode() for text in row["actions"][:turns]]
        return Prediction(
            episode.id,
            [None if state == NO_STATE else state for state in states],
            [text.split(",") if text else [] for text in joined] if self._card.acts else None,
            [round(value, 4) for value in row["confidence"][:turns]],
        )

    def _warn_of_unknown_words(self, instructions: list[str]) -> None:
        from worldstep.data.tokenizer import host_words

        used = host_words(instructions, self.world.phrases).values()
        if unknown := sorted({word for words in used for word in words} - set(self._card.words)):
            log.warning("The model does not know these words: %s.", ", ".join(unknown))


def _batches(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    batch: list[Episode] = []
    dearest = 0
    for episode in episodes:
        tokens = sum(len(text.split()) for text in episode.instructions) + 40  # with the state's
        cost = len(episode.instructions) * tokens**2
        dearest = max(dearest, cost)
        if batch and (len(batch) == _BATCH_EPISODES or dearest * len(batch) > _BATCH_COST):
            yield batch
            batch, dearest = [], cost
        batch.append(episode)
    if batch:
        yield batch
