"""Where a compiled pipeline runs. Only `worldstep compile` reads these settings."""

import shlex
from dataclasses import dataclass
from typing import Literal

from worldstep.data.errors import InputError
from worldstep.data.limits import at_least


@dataclass(frozen=True)
class DeployConfig:
    """Defaults in capitals are placeholders, which no service accepts."""

    image: str = "IMAGE"
    root: str = "gs://BUCKET/worldstep"  # for the pipeline's artifacts
    out: str | None = None  # the run's folder; by default, under `root`
    project: str = "PROJECT"
    region: str = "us-central1"
    machine: str | None = None  # of the Vertex trainer; newer accelerators have no default
    accelerator: str | None = None
    accelerators: int | None = None  # on each worker; by default, 8 TPU cores or one GPU
    workers: int = 1
    beam: Literal["direct", "dataflow", "flink", "spark"] = "direct"
    beam_args: str = ""  # more flags, as in a shell
    readers: int = 16  # that share each file, unless `beam` is direct

    def __post_init__(self) -> None:
        at_least(1, accelerators=self.accelerators, workers=self.workers, readers=self.readers)
        for name in ("image", "root", "project", "region"):
            if not getattr(self, name):
                raise InputError(f"{name} is empty")
        if self.accelerators and not self.accelerator:
            raise InputError("accelerators is a count; name their type in deploy.accelerator")
        try:
            shlex.split(self.beam_args)
        except ValueError as error:
            raise InputError(f"beam_args is malformed ({error})") from None
