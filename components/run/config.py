"""Every setting of a run."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from worldstep.components.run.deploy_config import DeployConfig
from worldstep.data.datasets.registry import dataset_spec
from worldstep.data.datasets.sources import DataConfig, Source, find_source
from worldstep.data.errors import InputError
from worldstep.data.records.supervision import Supervision
from worldstep.data.utils.settings import Count, Flag, Section, Text
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.form.schema import Schema
from worldstep.data.worlds.layout import Row
from worldstep.data.worlds.registry import FORM, get_world
from worldstep.models.dynamics.config import DynamicsConfig
from worldstep.models.form.config import FormConfig
from worldstep.models.latent.config import LatentConfig
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.registry import ModelConfig
from worldstep.models.t5.config import ContrastConfig, T5Config
from worldstep.models.training.config import TrainConfig


def _with_kind(values: Any) -> Any:
    return {"kind": LstmCnnConfig.kind} | values if isinstance(values, dict) else values


_AnyModel = Annotated[ModelConfig, Field(discriminator="kind"), BeforeValidator(_with_kind)]


@dataclass(frozen=True)
class Origin(Section):
    """What a run's settings were resolved from, by dotted key.

    config.json keeps this, so that a repeat with `--set` can resolve them again.
    """

    preset: dict[str, Any] = field(default_factory=dict)  # with everything that it extends
    given: dict[str, Any] = field(default_factory=dict)  # by flags and `--set`
    own: list[str] = field(default_factory=list)  # the keys of `preset` that the user wrote


@dataclass(frozen=True)
class RunConfig(Section):
    """The resolved settings that every stage receives."""

    preset: Text = "custom"
    dataset: Text = "gscan"  # generated when there is no `data.path`
    world: Text | None = None  # module:Class, in place of the dataset's world
    # It seeds the weights, the batches and a uniform label budget, but not the data.
    seed: Annotated[Count, Field(le=2**31 - 1)] = 0
    supervision: Supervision = "all"
    schema: Text | None = None  # a form's JSON Schema itself; a file's is read in its place
    contrastive: Flag = False  # adds the loss that `contrast` describes
    simulator: Literal["rules", "learned"] = "rules"  # what updates the state as a model acts
    data: DataConfig = field(default_factory=DataConfig)
    model: _AnyModel = field(default_factory=LstmCnnConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    contrast: ContrastConfig = field(default_factory=ContrastConfig)
    latent: LatentConfig = field(default_factory=LatentConfig)
    dynamics: DynamicsConfig = field(default_factory=DynamicsConfig)
    deploy: DeployConfig = field(default_factory=DeployConfig)
    origin: Origin = field(default_factory=Origin, compare=False, repr=False)

    def __post_init__(self) -> None:
        spec, synthetic = dataset_spec(self.dataset), self.data.synthetic
        if self.world_spec != spec.world and self.data.path is None:
            raise InputError(f"the {self.dataset} generator cannot play {self.world}; give --data")
        if synthetic > spec.synthetic_limit:
            limit = f"at most {spec.synthetic_limit:,}" if spec.synthetic_limit else "0"
            raise InputError(f"data.synthetic must be {limit} for {self.dataset}, not {synthetic}")
        is_form = isinstance(self.model, FormConfig)
        if not (self.train.steps or is_form):
            raise InputError("train.steps must be at least 1, not 0")
        if self.schema and self.world_spec != FORM.name:
            raise InputError("a schema describes a form, so it is for `worldstep run form`")
        if is_form and (self.train.start_from or self.simulator == "learned"):
            name = "train.start_from" if self.train.start_from else "a learned simulator"
            raise InputError(f"the form tracker has no use for {name}: it trains afresh in minutes")
        if self.contrastive and not isinstance(self.model, T5Config):
            raise InputError("contrastive is a loss on written states: use a WORLD-t5 preset")
        world = self.get_world()
        is_row = isinstance(world, World) and isinstance(world.layout, Row)
        if self.contrastive and (getattr(self.model, "recursive", False) or not is_row):
            raise InputError("contrastive needs the paper's format and a row of slots")
        if self.simulator == "learned" and isinstance(self.model, T5Config):
            raise InputError("T5 writes its own states, and has no simulator to replace")
        if self.contrastive and self.train.lanes > 1:
            raise InputError("contrastive compares a whole batch, so train.lanes must be 1")

    @property
    def world_spec(self) -> str:
        return self.world or dataset_spec(self.dataset).world

    def get_world(self) -> BaseWorld:
        return get_world(self.world_spec)

    def given_schema(self) -> Schema | None:
        """Returns the user's schema, or that of a generated dataset."""
        if self.schema:
            return Schema.from_json_schema(json.loads(self.schema))
        own = None if self.data.path else dataset_spec(self.dataset).schema
        return None if own is None else Schema.of(own)

    def source(self) -> Source:
        return find_source(self.dataset, self.world_spec, self.data)
