"""Finds the settings that have no effect on a run, so that the user can be told."""

import contextlib
import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict

from worldstep.components.run.config import RunConfig
from worldstep.data.datasets.registry import dataset_spec
from worldstep.data.errors import InputError
from worldstep.data.utils.progress import log
from worldstep.data.utils.settings import flatten
from worldstep.data.worlds.base import World, acts_once
from worldstep.data.worlds.registry import FORM
from worldstep.models.compact.config import PointerConfig
from worldstep.models.t5.config import T5Config
from worldstep.pipeline.config.overrides import GENERATOR_KEYS, UNDER_A_BUDGET, combined

# Patterns of keys, whether they have no effect, and why. A condition that reads files is a
# function, which is called only if one of the keys was given.
Rule = tuple[str, object, str]


def find_ignored(config: RunConfig, keys: Iterable[str], target: str | None) -> dict[str, str]:
    """Maps each of `keys` that has no effect to the reason. `target` is that of `compile`."""
    rules, known, found = _rules(config, target), flatten(asdict(config)), {}
    for key in keys:
        if key.startswith(UNDER_A_BUDGET) and key.removeprefix(UNDER_A_BUDGET) not in known:
            found[key] = "there is no such setting"
        name = key if config.supervision == "all" else key.removeprefix(UNDER_A_BUDGET)
        for patterns, holds, reason in rules:
            matches = any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split())
            if matches and (holds() if callable(holds) else holds):
                found[name] = reason
                break
    return found


def warn_of_ignored(ignored: Mapping[str, str]) -> None:
    keys_by_reason = defaultdict(list)
    for key, reason in ignored.items():
        keys_by_reason[reason].append(key)
    for reason, keys in keys_by_reason.items():
        verb = "has" if len(keys) == 1 else "have"
        log.warning("%s %s no effect: %s.", ", ".join(keys), verb, reason)


def _rules(config: RunConfig, target: str | None) -> list[Rule]:
    """The first rule that holds for a key gives its reason."""
    data, train, deploy, model = config.data, config.train, config.deploy, asdict(config.model)
    world, options = config.get_world(), dataset_spec(config.dataset).options
    from_files, one_action = data.path is not None, acts_once(world)
    can_infer = isinstance(config.model, PointerConfig) and config.simulator == "rules"
    is_t5 = isinstance(config.model, T5Config)
    recurses = is_t5 and model["recursive"] and config.supervision == "all"
    rules = world if isinstance(world, World) else None
    from_strings = recurses or not rules
    on_vertex = target == "vertex"

    def in_files(check: Callable[[RunConfig], bool]) -> Callable[[], bool]:
        def holds() -> bool:
            with contextlib.suppress(InputError):  # The run itself reports files that are wrong.
                return from_files and not target and check(config)
            return False

        return holds

    for_dask = ("beam", "dask", "beam_args", "readers")
    compiled_only = " ".join(f"deploy.{key}" for key in asdict(deploy) if key not in for_dask)
    unused = f"{config.dataset} has no use for it"
    labelled = "every state is labelled, so no actions are inferred"
    # fmt: off
    return [
        (" ".join(GENERATOR_KEYS), from_files, "with --data, every episode is read as it is"),
        ("data.train_episodes", not from_files, "it needs --data; see data.train_limit"),
        ("data.train_limit", "data.train_limit" not in combined(config.origin),
            "data.shots needs all of train, unless both are set in the same place"),
        ("data.synthetic", data.synthetic and not from_files, "it adds to files, and needs --data"),
        ("data.synthetic", data.synthetic and config.world_spec != config.dataset,
            f"there is no generator for {config.world_spec}"),
        ("data.synthetic", in_files(lambda c: c.source().config.synthetic < data.synthetic),
            "the train split is synthetic already"),
        ("data.varied", not (data.synthetic and from_files), "no synthetic episodes are added"),
        ("data.seed", in_files(_draws_nothing),
            "the files have their own splits, so nothing is drawn; --seed seeds the training"),
        ("data.shots", "shots" not in options and data.shots in (1, not from_files), unused),
        ("data.turns", "turns" not in options and data.turns == type(data).turns, unused),
        ("data.random_headings", "random_headings" not in options and not data.random_headings,
            unused),
        ("supervision",
            config.supervision != "all" and not from_files
            and world is not FORM and ("turns" not in options or data.turns == 1),
            "each episode has one turn, so no label is withheld"),

        ("model.random_weights", not model.get("pretrained"), "model.pretrained is not set"),
        ("model.max_input_tokens", not (model.get("pretrained") or from_strings),
            "model.pretrained is not set"),
        ("model.layers model.heads model.*width model.min_word_count model.permute "
            "model.fixed_length model.word_dropout",
            is_t5 and model["pretrained"], "a pretrained model has its own sizes and vocabulary"),
        ("model.history model.earlier_instructions model.mirror", is_t5 and not recurses,
            "only a recursive T5 uses it, and that needs every state to be labelled"),
        ("model.recursive", is_t5 and config.supervision != "all" and model.get("recursive"),
            "under a label budget, T5 has the paper's format"),
        ("model.earlier_instructions", model.get("history") == 0, "model.history is 0"),
        ("model.word_dropout", is_t5 and not from_strings, "the paper's format hides no words"),
        ("model.fixed_length", from_strings, "it is for the paper's format on a row of slots"),
        ("model.permute", not (rules and rules.symmetries),
            f"{world.name} declares no symmetries"),
        ("model.mirror", not (rules and rules.mirror_words),
            f"{world.name} declares no mirror_words"),
        ("model.ordered", not (rules and any(field.ordered for field in rules.fields)),
            f"{world.name} has no ordered field"),
        ("model.segment", not one_action, "a turn of this world can already take several actions"),
        ("model.forget", model.get("wrap"), "with model.wrap, it keeps no window of actions"),
        ("model.screen", world.name not in ("alchemy", "scene", "tangrams"),
            "sentences to refuse are generated only for the SCONE worlds"),
        ("model.forget", model.get("window") == 1, "model.window is 1"),
        ("model.recursive", one_action and not (model.get("history") or is_t5),
            "a turn has one action, and this model sees no earlier turn"),
        ("model.objects_first model.random_weights", train.start_from,
            "train.start_from replaces the initial weights"),

        ("train.weight_decay", train.optimizer != "muon", "only the muon optimizer uses it"),
        ("train.beta_2", train.optimizer == "adafactor", "adafactor does not use it"),
        ("train.decay_steps", train.decay == 1, "train.decay is 1"),
        ("train.patience", 0 < train.steps <= ((train.patience or -1) + 1) * train.validate_every,
            "training ends before it could stop early; see train.validate_every"),

        ("contrast.*", not config.contrastive, "contrastive is false"),
        ("contrastive",
            config.contrastive and config.supervision == "all"
            and (not from_files or in_files(_is_fully_labelled)),
            "it trains only the states that have no label, and every state has one"),
        ("contrast.temperature contrast.hard_negatives", not config.contrast.weight,
            "contrast.weight is 0"),
        ("dynamics.*", config.simulator != "learned", "simulator is not 'learned'"),
        ("latent.*", not (can_infer and one_action),
            "only the pointer infers actions, with the world's own rules and one action a turn"),
        ("latent.*", config.supervision == "all" and not from_files, labelled),
        ("latent.*", config.supervision == "all" and in_files(_is_fully_labelled), labelled),
        ("latent.steps latent.beam", not config.latent.rounds, "latent.rounds is 0"),

        ("deploy.dask", deploy.beam != "dask", "deploy.beam is not 'dask'"),
        (compiled_only if deploy.beam == "dask" else "deploy.*", not target,
            "only `worldstep compile` reads deploy.*"),
        ("deploy.readers", deploy.beam == "direct", "deploy.beam is 'direct'"),
        ("deploy.machine", not on_vertex, "only Vertex AI uses it"),
        ("deploy.project deploy.region", not on_vertex and deploy.beam != "dataflow",
            "neither Vertex AI nor Dataflow is used"),
    ]
    # fmt: on


def _draws_nothing(config: RunConfig) -> bool:
    source = config.source()
    data = source.config
    if data.synthetic or data.random_headings or data.shots > 1:
        return False
    return all(part.fold_seed is None for part in source.taken)


def _is_fully_labelled(config: RunConfig) -> bool:
    """Judges by the first chunk of train, so that a large file is not read twice."""
    train = next(part for part in config.source().taken if part.split == "train")
    turns = (
        turn
        for episode in next(train.chunks()).episodes
        for turn in zip(episode.states, episode.actions, strict=True)
    )
    return (None, None) not in turns
