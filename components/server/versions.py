"""A served model: the version that answers requests, and the change to a newer one."""

import asyncio
import os

from worldstep.components.run.exports import GRAPH, export_files
from worldstep.components.run.run_folder import MODEL, SERVING
from worldstep.components.server.batching import SMALL_COST, Answer, Asked, Batcher, Run
from worldstep.components.server.errors import NotFound, Unavailable
from worldstep.components.server.servables import Servable, load_servable
from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.models.form.shipped import assembled
from worldstep.models.saved.card import card_path, find_export
from worldstep.models.saved.shipped import shipped_models


class ServedModel:
    """Serves a shipped model, an export, or the newest version in a run or a folder of versions."""

    def __init__(self, model: str, min_confidence: float | None = None) -> None:
        self.min_confidence, self.folder = min_confidence, model
        self.failed: dict[int, str] = {}  # why each newer version does not load
        self._current: Servable | None = None
        self._tried: dict[int, object] = {}  # the state of a failed version's files
        self._loading: asyncio.Future[None] | None = None
        self._batchers = Batcher(), Batcher()
        self.name = os.path.basename(os.path.abspath(model))
        shipped = shipped_models()
        if not self._pushed():
            # A shipped model is not looked into yet, as a tracker's first use needs the network.
            is_name = model in shipped and not _holds_export(model)
            self.folder = shipped[model] if is_name else model
            find_export(self.folder)

    @property
    def is_loaded(self) -> bool:
        return self._current is not None

    async def version(self, number: int | None = None) -> Servable:
        """Returns the version that is being served, and loads it if this is the first use."""
        if self._current is None:
            try:
                await self.refresh()
            except InputError as error:
                raise Unavailable(str(error)) from None
        if self._current is None:
            raise Unavailable("; ".join(self.failed.values()))
        if number not in (None, self._current.number):
            raise NotFound(f"Servable not found for request: Specific({self.name}, {number})")
        return self._current

    async def run(self, run: Run[Asked, Answer], inputs: Asked, cost: int) -> Answer:
        return await self._batchers[cost > SMALL_COST].submit(run, inputs, cost)

    async def refresh(self) -> None:
        """Those who ask meanwhile share one attempt, which goes on even if they all leave."""
        if self._loading is None or self._loading.done():
            # On first use, someone is waiting, and needs only one of the signatures.
            loading = asyncio.to_thread(self.load_newest, warm_up=self.is_loaded)
            self._loading = asyncio.ensure_future(loading)
        await asyncio.shield(self._loading)

    def load_newest(self, warm_up: bool = True) -> None:
        """Changes to the newest version that loads. Requests in flight keep theirs."""
        current = self._current
        found = self._pushed() or ({} if current else {1: self._lone_export()})
        self.failed = {number: cause for number, cause in self.failed.items() if number in found}
        for number, folder in sorted(found.items(), reverse=True):
            if current and number == current.number:
                return
            # A copy by hand may be half done, so a version is tried again when its files change.
            if self._tried.get(number) == (stamp := _stamp(folder)) and number in self.failed:
                continue
            try:
                version = load_servable(number, folder, self.min_confidence)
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

    def _lone_export(self) -> str:
        is_shipped = self.folder in shipped_models().values()
        return assembled(self.folder) if is_shipped else find_export(self.folder)

    def _pushed(self) -> dict[int, str]:
        for base in (os.path.join(self.folder, SERVING), self.folder):
            names = files.names_in(base) if files.is_folder(base) else []
            found = {int(n): os.path.join(base, n) for n in names if n.isascii() and n.isdigit()}
            if found := {n: at for n, at in found.items() if files.exists(os.path.join(at, GRAPH))}:
                return found
        return {}


def _holds_export(folder: str) -> bool:
    return any(files.exists(card_path(at)) for at in (folder, os.path.join(folder, MODEL)))


def _stamp(folder: str) -> object:
    paths = [os.path.join(folder, name) for name in export_files(folder)]
    return [(p, files.size(p), files.is_remote(p) or os.path.getmtime(p)) for p in paths]
