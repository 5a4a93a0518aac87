"""Runs the TFX pipeline on this machine, with its metadata in SQLite."""

import os

from tfx import v1 as tfx
from tfx.orchestration.metadata import Metadata
from tfx.utils import path_utils

from worldstep.components import run_folder
from worldstep.components.blessing import last_blessed
from worldstep.components.preprocess import LOCAL_BEAM_ARGS
from worldstep.components.run_config import RunConfig
from worldstep.data.supervision import stable_hash
from worldstep.pipeline.dag import Placement, build_pipeline

METADATA = "metadata.sqlite"


def run_with_tfx(config: RunConfig, fingerprint: str, out: str) -> None:
    work = os.path.join(out, run_folder.WORK)
    # The metadata holds absolute paths, so a folder that has moved starts a new pipeline.
    name = f"worldstep-{stable_hash(config.preset, fingerprint, out):016x}"
    root = os.path.join(work, name)
    metadata = tfx.orchestration.metadata.sqlite_metadata_connection_config(
        os.path.join(work, METADATA)
    )

    imported = None
    if (served := last_blessed(out, config.preset, fingerprint)) is not None:
        with Metadata(metadata) as handle:
            pushes = handle.store.get_artifacts_by_type("PushedModel")
        if served not in (p.custom_properties["pushed_destination"].string_value for p in pushes):
            # It was pushed without TFX, or the work folder has been deleted since.
            imported = os.path.join(root, "imported", os.path.basename(served))
            run_folder.copy_folder(served, path_utils.serving_model_dir(imported))

    placement = Placement(name, root, out, LOCAL_BEAM_ARGS, metadata, imported)
    tfx.orchestration.LocalDagRunner().run(build_pipeline(config, fingerprint, placement))
