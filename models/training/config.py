"""Settings of the training loop."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from worldstep.data.errors import InputError
from worldstep.data.utils.settings import (
    Amount,
    Count,
    Flag,
    Fraction,
    Number,
    Positive,
    Section,
    Text,
)


@dataclass(frozen=True)
class TrainConfig(Section):
    steps: Count = 1000  # With 0, the form tracker chooses them from the size of train.
    batch_size: Positive = 64  # over all replicas
    optimizer: Literal["adam", "muon", "adafactor"] = "adam"
    learning_rate: Amount = 1e-3
    weight_decay: Amount = 0.05  # applies only to the kernels that Muon updates
    warmup: Fraction = 0.03  # the share of the steps in which the rate rises
    cooldown: Fraction = 0.4  # the share in which it falls to zero, at the end
    # The rate is multiplied by this, smoothly, every `decay_steps`.
    decay: Annotated[Number, Field(ge=1e-6)] = 1.0
    decay_steps: Positive = 20_000
    beta_2: Fraction = 0.98  # Adam's
    rare_share: Fraction = 0.0  # the share of examples drawn from episodes with a rare word
    validate_every: Positive = 500
    keep: Literal["best", "last"] = "best"  # the weights that were best on dev, or the last
    patience: Positive | None = None  # stop after this many validations without a lower dev loss
    validation_limit: Positive = 4000  # dev examples that each validation reads
    start_from: Text | None = None  # earlier weights: a model, or a checkpoint file
    checkpoint_seconds: Amount = 60.0
    strategy: Literal["default", "mirrored", "multi_worker", "tpu"] = "default"
    tpu: Text | None = None  # its name or address
    buckets: Flag = True  # batches examples of like length: each step is faster, and noisier
    lanes: Positive = 1  # micro-batches that run in parallel on a CPU's cores
    steps_per_call: Positive | None = None  # to the device; by default, 1 on a CPU and else 16
    xla: Flag = False  # a TPU always compiles; on a CPU it is slower

    def __post_init__(self) -> None:
        if (self.strategy == "tpu") != bool(self.tpu):
            raise InputError("strategy 'tpu' and the TPU's name, train.tpu, must be set together")
