"""What a run resolves once and hands to its stages."""

import os
import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import worldstep
from worldstep.components.run import cache_keys, run_folder
from worldstep.components.run.config import RunConfig
from worldstep.components.run.exports import write_checksums
from worldstep.data.datasets.sources import Fingerprints, Source
from worldstep.data.records.manifest import Manifest
from worldstep.data.worlds.base import BaseWorld
from worldstep.data.worlds.registry import get_world
from worldstep.models.saved.card import ModelCard

if TYPE_CHECKING:
    import tensorflow as tf


class Records(NamedTuple):
    """A folder of prepared records, and the manifest that describes them."""

    folder: str
    manifest: Manifest

    @staticmethod
    def load(folder: str) -> "Records":
        return Records(folder, Manifest.load(folder))


@dataclass(frozen=True)
class RunContext:
    """A run's settings and folder, and what follows from them, each worked out on first use.

    A TFX node may run on another machine, so it builds its own context from JSON settings.
    """

    config: RunConfig
    out: str = ""  # the run's folder, for the stages that write there
    known_fingerprints: Fingerprints | None = None  # given to a node that does not read the data

    @cached_property
    def world(self) -> BaseWorld:
        return get_world(self.config.world_spec)

    @cached_property
    def source(self) -> Source:
        return self.config.source()

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return self.known_fingerprints or self.source.fingerprints()

    @cached_property
    def strategy(self) -> "tf.distribute.Strategy":
        from worldstep.models.training.strategy import make_strategy

        return make_strategy(self.config.train)

    @cached_property
    def is_chief(self) -> bool:
        """Whether this process is the one that writes. A lone process always is."""
        if self.config.train.strategy != "multi_worker":
            return True
        from worldstep.models.training.strategy import is_chief

        return is_chief(self.strategy)

    @cached_property
    def records_key(self) -> str:
        return cache_keys.records_key(self.config, self.fingerprints.everything)

    @cached_property
    def training_key(self) -> str:
        return cache_keys.training_key(self.config, self.fingerprints.selecting)

    @property
    def checkpoints(self) -> str:
        return os.path.join(self.out, run_folder.CHECKPOINTS, self.training_key)

    def new_log_folder(self) -> str:
        return os.path.join(self.out, run_folder.LOGS, time.strftime("%Y%m%d-%H%M%S"))

    def finish_export(self, folder: str, **card: Any) -> None:
        """Adds the model card, with the fields that describe the model, and then the checksums."""
        config, data = self.config, self.fingerprints.selecting
        ModelCard(worldstep.__version__, config.preset, data, config.world_spec, **card).save(
            folder
        )
        write_checksums(folder, self.training_key)
