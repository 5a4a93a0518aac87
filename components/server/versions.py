"""A served model: the version that answers requests, and the change to a newer one."""

import asyncio
import os
from functools import cached_property, partial

import numpy as np

from worldstep.components.run.exports import GRAPH, export_files, verify_checksums
from worldstep.components.run.run_folder import SERVING
from worldstep.components.server.batching import SMALL_COST, Batcher, Run
from worldstep.components.server.errors import NotFound, Unavailable
from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import get_world
from worldstep.models.saved.card import find_export
from worldstep.models.saved.loaded import Arrays, LoadedExport, follow_inputs
from worldstep.models.saved.shipped import shipped_models
from worldstep.models.saved.unknown_words import Vocabulary

DEFAULT_SIGNATURE = "serving_default"


class Version:
    """An export that has been verified, loaded and tried."""

    def __init__(self, number: int, folder: str, min_confidence: float | None) -> None:
        verify_checksums(folder)
        self.number, self.export = number, LoadedExport(folder)
        self.vocabulary = Vocabulary(self.export.card.words)
        follow = partial(self.export.follow, min_confidence=min_confidence)
        self.runs: dict[str, Run] = {
            "follow": follow,
            "follow_greedy": partial(follow, greedy=True),
            DEFAULT_SIGNATURE: partial(self.export.run, DEFAULT_SIGNATURE),
        }
        self.abstains = self.export.threshold(min_confidence) > 0  # A row may be run again.

    def warm_up(self) -> None:
        """TensorFlow optimises a signature when it is first called, which takes seconds."""
        examples, texts = {"examples": np.array([b""], object)}, follow_inputs([""], [[""]])
        for name, run in self.runs.items():
            run(examples if name == DEFAULT_SIGNATURE else texts)

    @cached_property
    def world(self) -> BaseWorld:
        return get_world(self.export.card.world)


class ServedModel:
    """Serves a shipped model, an export, or the newest version in a run or a folder of versions."""

    def __init__(self, model: str, min_confidence: float | None = None) -> None:
        self.min_confidence, self.folder = min_confidence, model
        self.failed: dict[int, str] = {}  # why each newer version does not load
        self._current: Version | None = None
        self._tried: dict[int, object] = {}  # the state of a failed version's files
        self._loading = asyncio.Lock()
        self._batchers = Batcher(), Batcher()
        self.name = os.path.basename(os.path.abspath(model))
        if not self._pushed():
            export = find_export(model)
            self.folder = export if export in shipped_models().values() else model

    @property
    def is_loaded(self) -> bool:
        return self._current is not None

    async def version(self, number: int | None = None) -> Version:
        """Returns the version that is being served, and loads it if this is the first use."""
        if self._current is None:
            await asyncio.shield(self.refresh())  # The loading goes on if this client goes.
        if self._current is None:
            raise Unavailable("; ".join(self.failed.values()))
        if number not in (None, self._current.number):
            raise NotFound(f"Servable not found for request: Specific({self.name}, {number})")
        return self._current

    async def run(self, run: Run, inputs: Arrays, cost: int) -> Arrays:
        return await self._batchers[cost > SMALL_COST].submit(run, inputs, cost)

    async def refresh(self) -> None:
        async with self._loading:
            # On first use, someone is waiting, and needs only one of the signatures.
            await asyncio.to_thread(self.load_newest, warm_up=self.is_loaded)

    def load_newest(self, warm_up: bool = True) -> None:
        """Changes to the newest version that loads. Requests in flight keep theirs."""
        current = self._current
        found = self._pushed() or ({} if current else {1: find_export(self.folder)})
        self.failed = {number: cause for number, cause in self.failed.items() if number in found}
        for number, folder in sorted(found.items(), reverse=True):
            if current and number == current.number:
                return
            # A copy by hand may be half done, so a version is tried again when its files change.
            if self._tried.get(number) == (stamp := _stamp(folder)) and number in self.failed:
                continue
            try:
                version = Version(number, folder, self.min_confidence)
                if warm_up:
                    version.warm_up()
            except Exception as error:  # Whatever is wrong with it, the old one goes on serving.
                self.failed = self.failed | {number: str(error).strip().partition("\n")[0]}
                self._tried[number] = stamp
                log.warning(
                    "Version %d of %s does not load: %s", number, self.name, self.failed[number]
                )
                continue
            self._current = version
            self.failed = {newer: cause for newer, cause in self.failed.items() if newer > number}
            log.info("Serving version %d of %s.", number, self.name)
            return

    def load_or_raise(self) -> None:
        self.load_newest()
        if self._current is None:
            raise InputError("; ".join(self.failed.values()))

    def _pushed(self) -> dict[int, str]:
        for base in (os.path.join(self.folder, SERVING), self.folder):
            names = files.names_in(base) if files.is_folder(base) else []
            found = {int(n): os.path.join(base, n) for n in names if n.isascii() and n.isdigit()}
            if found := {n: at for n, at in found.items() if files.exists(os.path.join(at, GRAPH))}:
                return found
        return {}


def _stamp(folder: str) -> object:
    paths = [os.path.join(folder, name) for name in export_files(folder)]
    return [(p, files.size(p), files.is_remote(p) or os.path.getmtime(p)) for p in paths]
