"""Settings of the training loop."""

from dataclasses import dataclass
from typing import Literal

from worldstep.data.errors import InputError
from worldstep.data.limits import at_least, fraction


@dataclass(frozen=True)
class TrainConfig:
    steps: int = 1000
    batch_size: int = 64  # over all replicas
    optimizer: Literal["adam", "muon", "adafactor"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.05  # of the kernels that Muon moves
    warmup: float = 0.03  # the share of the steps in which the rate rises
    cooldown: float = 0.4  # the share in which it falls to zero, at the end
    decay: float = 1.0  # the rate is multiplied by this, smoothly, every `decay_steps`
    decay_steps: int = 20_000
    beta_2: float = 0.98  # Adam's
    rare_share: float = 0.0  # of the examples: drawn from episodes that use a rare word
    validate_every: int = 500
    keep: Literal["best", "last"] = "best"  # the weights that were best on dev, or the last
    patience: int | None = None  # stop after this many validations without a lower dev loss
    validation_limit: int = 4000  # dev examples that each validation reads
    start_from: str | None = None  # earlier weights: a model, or a checkpoint file
    checkpoint_seconds: float = 60.0
    strategy: Literal["default", "mirrored", "multi_worker", "tpu"] = "default"
    tpu: str | None = None  # its name or address
    buckets: bool = True  # batches examples of like length: each step is faster, and noisier
    lanes: int = 1  # parts of a batch that a CPU's cores work on side by side
    xla: bool = False  # a TPU always compiles; on a CPU it is slower

    def __post_init__(self) -> None:
        at_least(1, steps=self.steps, batch_size=self.batch_size, lanes=self.lanes)
        at_least(1, validate_every=self.validate_every, validation_limit=self.validation_limit)
        at_least(0, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        at_least(1, decay_steps=self.decay_steps, patience=self.patience)
        at_least(0, checkpoint_seconds=self.checkpoint_seconds)
        at_least(1e-6, decay=self.decay)
        fraction(beta_2=self.beta_2)
        fraction(warmup=self.warmup, cooldown=self.cooldown, rare_share=self.rare_share)
        if (self.strategy == "tpu") != bool(self.tpu):
            raise InputError("strategy 'tpu' and the TPU's name, train.tpu, must be set together")
