"""The kinds of model, and the one function that builds each from its settings.

Networks are imported late, so that settings can be checked without importing TensorFlow.
"""

from typing import TYPE_CHECKING

from worldstep.data.records.manifest import Manifest
from worldstep.data.worlds.base import BaseWorld, with_rules
from worldstep.models.compact.config import NavigatorConfig, PointerConfig, RelationalConfig
from worldstep.models.form.config import FormConfig
from worldstep.models.lstm_cnn.config import LstmCnnConfig
from worldstep.models.t5.config import T5Config

if TYPE_CHECKING:
    from worldstep.models.task import InstructionTask

ModelConfig = (
    LstmCnnConfig | T5Config | NavigatorConfig | PointerConfig | RelationalConfig | FormConfig
)


def build_task(config: ModelConfig, world: BaseWorld, manifest: Manifest) -> "InstructionTask":
    """Builds an untrained model, with the vocabulary and sizes that the prepared data needs."""
    assert not isinstance(config, FormConfig), "a tracker is built from its ontology"
    if isinstance(config, T5Config):
        from worldstep.models.t5.formats import build_t5

        return build_t5(config, world, manifest)

    world = with_rules(world)
    if isinstance(config, PointerConfig):
        from worldstep.models.compact.pointer_task import PointerTask

        return PointerTask(config, world, manifest)

    if isinstance(config, RelationalConfig):
        from worldstep.models.compact.relational_task import RelationalTask

        return RelationalTask(config, world, manifest)

    if isinstance(config, NavigatorConfig):
        from worldstep.models.compact.grid_task import GridTask
        from worldstep.models.compact.navigator import Navigator

        return GridTask(Navigator, config, world, manifest)

    from worldstep.data.records.tokenizer import Tokenizer
    from worldstep.models.lstm_cnn.intermediate import IntermediateTask
    from worldstep.models.lstm_cnn.policy import LstmCnn
    from worldstep.models.policy_task import PolicyTask

    tokenizer = Tokenizer(manifest.words, world.phrases)
    actions = sorted(world.action_id(name) for name in manifest.actions)
    policy = LstmCnn(config, world, len(tokenizer.words), actions)
    task_class = IntermediateTask if config.intermediate else PolicyTask
    task = task_class(world, tokenizer, policy, manifest, config.beam)
    if config.objects_first:
        policy.attend_to_objects()  # the task has made its weights by now
    return task
