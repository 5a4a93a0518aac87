"""Every setting of a run."""

from dataclasses import dataclass, field
from typing import Literal

from worldstep.components.deploy_config import DeployConfig
from worldstep.data.errors import InputError
from worldstep.data.generators.catalog import world_of
from worldstep.data.sources import DataConfig, Source, find_source
from worldstep.data.supervision import Supervision
from worldstep.data.worlds.registry import get_world
from worldstep.models.dynamics.config import DynamicsConfig
from worldstep.models.kinds import ModelConfig
from worldstep.models.latent.config import LatentConfig
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.t5.config import ContrastConfig, T5Config
from worldstep.models.training.config import TrainConfig


@dataclass(frozen=True)
class RunConfig:
    preset: str = "custom"
    dataset: str = "gscan"  # generated when there is no `data.path`
    world: str | None = None  # module:Class, in place of the dataset's world
    seed: int = 0  # of the weights, the batches and a uniform label budget; not of the data
    supervision: Supervision = "all"
    contrastive: bool = False  # adds the loss that `contrast` describes
    simulator: Literal["rules", "learned"] = "rules"  # what updates the state as a model acts
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=LstmCnnConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    contrast: ContrastConfig = field(default_factory=ContrastConfig)
    latent: LatentConfig = field(default_factory=LatentConfig)
    dynamics: DynamicsConfig = field(default_factory=DynamicsConfig)
    deploy: DeployConfig = field(default_factory=DeployConfig)

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**31:
            raise InputError(f"seed must be from 0 to {2**31 - 1}, not {self.seed}")
        if self.world_spec != world_of(self.dataset) and self.data.path is None:
            raise InputError(f"the {self.dataset} generator cannot play {self.world}; give --data")
        if self.data.synthetic and world_of(self.dataset) == "gscan":
            raise InputError("data.synthetic is for the SCONE worlds: gSCAN's train split is fixed")
        if self.contrastive and not isinstance(self.model, T5Config):
            raise InputError("contrastive is a loss on written states: use a WORLD-t5 preset")
        if self.simulator == "learned" and isinstance(self.model, T5Config):
            raise InputError("T5 writes its own states, and has no simulator to replace")
        if self.contrastive and self.train.lanes > 1:
            raise InputError("contrastive compares a whole batch, so train.lanes must be 1")
        world = get_world(self.world_spec)
        if not isinstance(self.model, LstmCnnConfig):
            self.model.check_world(world)

    @property
    def world_spec(self) -> str:
        return self.world or world_of(self.dataset)

    def source(self) -> Source:
        return find_source(self.dataset, self.world_spec, self.data)
