"""Trains the grid policies, and reads people's commands for them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from worldstep.data.records.batches import read_records
from worldstep.data.records.manifest import Manifest
from worldstep.data.records.tokenizer import STOP
from worldstep.data.worlds.base import World
from worldstep.models.compact.commands import Commands, KnownWords, fits_grammar
from worldstep.models.compact.config import SteeringConfig
from worldstep.models.compact.grid_tokenizer import GridTokenizer
from worldstep.models.compact.steering import SteeringPolicy
from worldstep.models.decoding.steps import Steps
from worldstep.models.policy_task import PolicyTask


class GridTask(PolicyTask):
    def __init__(
        self,
        policy_class: Callable[[Any, World, GridTokenizer], SteeringPolicy],
        config: SteeringConfig,
        world: World,
        manifest: Manifest,
    ) -> None:
        tokenizer = GridTokenizer(manifest.words, world.phrases)
        policy = policy_class(config, world, tokenizer)
        super().__init__(world, tokenizer, policy, manifest, config.beam)
        learned = {part for word in tokenizer.words[STOP + 1 :] for part in word.split("_")}
        reader = Commands if config.grammar and fits_grammar(learned) else KnownWords
        self.commands = reader({*learned, *policy.built_in})
        self.resources.append(self.commands.table)
        self.other_words = [word for word in self.commands.words if word not in learned]

    def split(self, instructions: tf.Tensor) -> Steps:
        steps = self.commands.split(tf.reshape(instructions, [-1]))
        return Steps.of(steps.values, tf.reshape(steps.row_lengths(), tf.shape(instructions)))

    def objections(self, texts: tf.Tensor) -> tf.Tensor:
        return self.commands.objections(texts)

    def check_records(self, root: str) -> list[str]:
        """Warns if the data has the grammar's words in another order, going by its first batch."""
        said = next(iter(read_records(root, "train", seed=0, endless=False)))["instructions"]
        steps = self.commands.split(tf.boolean_mask(said, said != "")).values
        refused = tf.boolean_mask(steps, self.objections(steps) != "").numpy()
        if not (len(refused) and isinstance(self.commands, Commands)):
            return []
        return [
            f"The model will refuse {refused[0].decode()!r}, which is in train but not in the "
            "built-in grammar of commands. Set model.grammar=false to check only the words."
        ]
