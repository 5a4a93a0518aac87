"""One loaded version of a model, with the signatures that it offers."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from worldstep.components.run.exports import verify_checksums
from worldstep.components.server import limits
from worldstep.components.server.batching import Run, stacked
from worldstep.data.episode import FORM_WORLD
from worldstep.data.errors import InputError
from worldstep.data.utils.limits import at_most
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import get_world
from worldstep.models.form.tracker import Tracker
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.loaded import Arrays, LoadedExport
from worldstep.models.saved.unknown_words import Vocabulary

DEFAULT_SIGNATURE = "serving_default"

Shapes = dict[str, tuple[int | None, ...]]  # of each input's row, where None is any size


class Signature(NamedTuple):
    run: Run[Arrays, Arrays]
    shapes: Shapes
    cost: Callable[[Arrays], int]  # which raises `InputError` past a limit


class Servable:
    signatures: dict[str, Signature]
    text_signature: str  # the one for a client that has text, and no tf.Examples

    def __init__(self, number: int, export: LoadedExport) -> None:
        self.number, self.export = number, export

    @cached_property
    def world(self) -> BaseWorld:
        return get_world(self.export.card.world)

    def warm_up(self) -> None:
        """TensorFlow optimises a signature when it is first called, which takes seconds."""
        for run, shapes, _ in self.signatures.values():
            sizes = {name: [size or 1 for size in (1, *shape)] for name, shape in shapes.items()}
            run([{name: np.full(size, b"", object) for name, size in sizes.items()}])

    def _run_of(self, signature: str) -> Run[Arrays, Arrays]:
        def run(inputs: Arrays) -> Arrays:
            try:
                return self.export.run(signature, inputs)
            except self.export.BadInput:
                raise InputError(f"{signature} cannot read these inputs") from None

        return stacked(run)

    def _on_examples(self, names: tuple[str, ...], cost: Callable[..., int]) -> Signature:
        """`cost` takes the rows of each named feature."""
        return Signature(
            self._run_of(DEFAULT_SIGNATURE),
            {"examples": ()},
            lambda inputs: cost(*_features(inputs["examples"], names, self.text_signature)),
        )


class FollowingServable(Servable):
    text_signature = "follow"

    def __init__(self, number: int, folder: str, min_confidence: float | None) -> None:
        super().__init__(number, LoadedExport(folder))
        self.vocabulary = Vocabulary(self.export.card.known_words)
        cost = partial(limits.cost_of, reruns=self.export.threshold(min_confidence) > 0)

        def following(greedy: bool) -> Signature:
            return Signature(
                stacked(partial(self.export.follow, greedy=greedy, min_confidence=min_confidence)),
                {"state": (), "instructions": (None,)},
                lambda inputs: cost(inputs["state"].tolist(), inputs["instructions"].tolist()),
            )

        self.signatures = {
            "follow": following(greedy=False),
            "follow_greedy": following(greedy=True),
            DEFAULT_SIGNATURE: self._on_examples(
                ("state", "instructions"),
                lambda states, said: cost([b"".join(state) for state in states], said),
            ),
        }


class TrackingServable(Servable):
    text_signature = "track"

    def __init__(self, number: int, folder: str, min_confidence: float | None) -> None:
        self.tracker = Tracker(folder, min_confidence=min_confidence)
        super().__init__(number, self.tracker.export)
        slots = len(self.export.run("fields", {})["fields"])
        self.signatures = {
            "track": Signature(
                self._run_of("track"),
                {"assistant": (), "user": (), "form": (slots,), "memory": ()},
                lambda x: limits.tracking_cost(
                    [x["assistant"].tolist()], x["user"][:, None].tolist()
                ),
            ),
            "fields": Signature(
                lambda asked: [self.export.run("fields", {})] * len(asked), {}, lambda _: 1
            ),
            DEFAULT_SIGNATURE: self._on_examples(
                ("assistant", "instructions"), limits.tracking_cost
            ),
        }


def load_servable(number: int, folder: str, min_confidence: float | None) -> Servable:
    verify_checksums(folder)
    kind = TrackingServable if ModelCard.load(folder).world == FORM_WORLD else FollowingServable
    return kind(number, folder, min_confidence)


def text_hint(signature: str) -> str:
    return (
        f'. To send text, add "signature_name": "{signature}"; {DEFAULT_SIGNATURE} takes '
        "tf.Examples"
    )


def _features(
    examples: Any, names: tuple[str, ...], text_signature: str
) -> list[list[list[bytes]]]:
    from google.protobuf.message import DecodeError
    from tensorflow.core.example.example_pb2 import Example

    at_most(limits.MAX_ROWS, len(examples), "the request has {} rows")
    try:
        rows = [Example.FromString(example).features.feature for example in examples]
    except DecodeError:
        cause = "an example is not a serialized tf.Example"
        raise InputError(cause + text_hint(text_signature)) from None
    for name in names:
        if any(row[name].WhichOneof("kind") not in (None, "bytes_list") for row in rows):
            raise InputError(f"an example's {name} must be a bytes_list")
    return [[list(row[name].bytes_list.value) for row in rows] for name in names]
