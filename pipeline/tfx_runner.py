"""Runs the TFX pipeline on this machine, with its metadata in SQLite."""

import os
from typing import Any

from tfx import v1 as tfx
from tfx.orchestration.metadata import Metadata
from tfx.utils import path_utils

from worldstep.components import run_folder
from worldstep.components.blessing import last_blessed
from worldstep.components.preprocess import LOCAL_BEAM_ARGS
from worldstep.components.run_config import RunConfig
from worldstep.data.sources import Fingerprints
from worldstep.data.supervision import stable_hash
from worldstep.pipeline import dag

METADATA = "metadata.sqlite"


def run_with_tfx(config: RunConfig, fingerprints: Fingerprints, out: str) -> None:
    work = os.path.join(out, run_folder.WORK)
    # The metadata holds absolute paths, so a folder that has moved starts a new pipeline.
    name = f"worldstep-{stable_hash(config.preset, fingerprints.selecting, out):016x}"
    root = os.path.join(work, name)
    metadata = tfx.orchestration.metadata.sqlite_metadata_connection_config(
        os.path.join(work, METADATA)
    )

    # serving/ has the last word: runs without TFX push there too, and users delete versions.
    served = last_blessed(out, config.preset, fingerprints.selecting)

    def baseline(model: Any) -> dag.Baseline:
        if served == _last_push(metadata, root):
            return dag.resolved_baseline()
        if served is None:
            return dag.Baseline()
        imported = os.path.join(root, "imported", os.path.basename(served))
        run_folder.copy(served, path_utils.serving_model_dir(imported))
        return dag.imported_baseline(imported)

    placement = dag.Placement(name, root, out, LOCAL_BEAM_ARGS, baseline, metadata)
    tfx.orchestration.LocalDagRunner().run(dag.build_pipeline(config, fingerprints, placement))


def _last_push(metadata: Any, root: str) -> str | None:
    """Where the pipeline at `root` last pushed a model, by its metadata."""
    with Metadata(metadata) as handle:
        pushes = sorted(handle.store.get_artifacts_by_type("PushedModel"), key=lambda p: -p.id)
    ours = (push.custom_properties for push in pushes if push.uri.startswith(root))
    return next((p["pushed_destination"].string_value for p in ours if p["pushed"].int_value), None)
