"""Cache keys for what a stage makes. They change with its data, its settings and its code."""

import os
from dataclasses import asdict
from typing import Any

from worldstep.components.run import run_folder
from worldstep.components.run.code_digest import import_closure
from worldstep.components.run.config import RunConfig
from worldstep.data.records.supervision import stable_hash
from worldstep.data.utils import files
from worldstep.models.compact.config import PointerConfig
from worldstep.models.form.config import FormConfig
from worldstep.models.saved.card import find_export

_PREPARING = ["worldstep.components.stages.preprocess"]
_TRAINING = [*_PREPARING, "worldstep.components.stages.train"]
_SCORING = [
    "worldstep.components.stages.predict",
    "worldstep.components.analysis.gscan.decoder_states",
]
# Stages import these modules, but nothing that a stage makes depends on them.
_NEVER_USED = [
    __name__,
    "worldstep.components.run.deploy_config",
    "worldstep.components.stages.dask_cluster",
    "worldstep.data.datasets.archives",
    "worldstep.data.notebook",
    "worldstep.data.pictures",
]
_FAMILIES = [f"worldstep.models.{name}" for name in ("compact", "form", "lstm_cnn", "t5")]
_SECTION_CODE = {
    "latent": ["worldstep.components.stages.infer_actions", "worldstep.models.latent"],
    "dynamics": ["worldstep.components.stages.train_dynamics", "worldstep.models.dynamics"],
}


def records_key(config: RunConfig, fingerprint: str) -> str:
    code = _code(config, _PREPARING, unused=["worldstep.models"])
    return _key(data_settings(config), fingerprint, code)


def training_key(config: RunConfig, fingerprint: str) -> str:
    settings = asdict(config)
    del settings["data"]["path"], settings["train"]["checkpoint_seconds"]
    for section in _unused_sections(config):
        del settings[section]
    code = _code(config, _TRAINING, _unused_models(config))
    return _key(settings, fingerprint, code, _earlier_models(config))


def scoring_key(config: RunConfig) -> str:
    """This covers only the code, because the model and the records have their own keys."""
    return _key(_code(config, _SCORING, _unused_models(config)))


def checkpoint_folder(config: RunConfig, fingerprint: str, out: str) -> str:
    return os.path.join(out, run_folder.CHECKPOINTS, training_key(config, fingerprint))


def data_settings(config: RunConfig) -> dict[str, Any]:
    """Returns only the settings that shape the records, so that a new model or seed reuses them."""
    keys = ["dataset", "world", "supervision", "schema", "data"]
    keys += ["seed"] if config.supervision == "uniform" else []
    return {key: value for key, value in asdict(config).items() if key in keys}


def _key(*parts: object) -> str:
    return f"{stable_hash(*parts):016x}"


def _code(config: RunConfig, stages: list[str], unused: list[str]) -> list[tuple[str, str]]:
    """Digests the code of the stages, and of the world, which may be the user's."""
    roots = [*stages, type(config.get_world()).__module__]
    if ":" in config.world_spec:
        roots.append(config.world_spec.partition(":")[0])
    return sorted(import_closure(roots, [*_NEVER_USED, *unused]).items())


def _unused_sections(config: RunConfig) -> list[str]:
    used = {
        "contrast": config.contrastive,
        "latent": isinstance(config.model, PointerConfig),
        "dynamics": config.simulator == "learned",
    }
    return ["origin", "deploy", *(section for section in used if not used[section])]


def _unused_models(config: RunConfig) -> list[str]:
    """Lists the code of the other model families, and of the sections that are switched off."""
    chosen = type(config.model).__module__
    unused = [family for family in _FAMILIES if not chosen.startswith(f"{family}.")]
    if isinstance(config.model, FormConfig):
        unused.remove("worldstep.models.t5")  # It has the tracker's encoder.
    for section in _unused_sections(config):
        unused += _SECTION_CODE.get(section, [])
    return unused


def _earlier_models(config: RunConfig) -> list[str]:
    """Digests the files that training starts from, which may change and keep their names."""
    start = config.train.start_from
    if start and (files.is_folder(start) or not files.exists(start)):
        start = find_export(start)
    encoder = config.contrast.encoder if config.contrastive else None
    named = (start, getattr(config.model, "pretrained", None), encoder)
    return [digest for path in named if path for digest in files.digests_at(path)]
