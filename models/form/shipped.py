"""A shipped tracker is its head alone. Its first use adds the encoder, and keeps the SavedModel."""

import os
import shutil
import tempfile
from importlib import metadata

import numpy as np
from filelock import FileLock
from safetensors.numpy import load_file

import worldstep
from worldstep.data.errors import InputError
from worldstep.data.utils import files
from worldstep.data.utils.progress import log
from worldstep.models.form import stored
from worldstep.models.form.config import FormConfig
from worldstep.models.runtime import import_for_serving

HEAD = "head.safetensors"
ENCODER = "WORLDSTEP_ENCODER"  # names a folder that holds the encoder, in place of the Hub


def assembled(folder: str) -> str:
    """Returns the SavedModel of a shipped model's folder. A tracker's is built only once."""
    if not os.path.exists(os.path.join(folder, HEAD)):
        return folder
    name, digest = os.path.basename(folder), files.digest(os.path.join(folder, HEAD))
    cache = os.path.join(files.cache_folder(), "exports")
    # One TensorFlow may not load the graph that another wrote.
    versions = f"{worldstep.__version__}-tf{metadata.version('tensorflow')}"
    export = os.path.join(cache, f"{name}-{versions}-{digest[:12]}")
    os.makedirs(cache, exist_ok=True)
    with FileLock(f"{export}.lock"):
        if not os.path.isdir(export):
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _build(folder, partial := os.path.join(scratch, name))
                os.rename(partial, export)
    return export


def _build(folder: str, target: str) -> None:
    import_for_serving(small_ops=False)
    from worldstep.models.form.building import build_head
    from worldstep.models.form.encoder import WordEncoder
    from worldstep.models.form.export import export
    from worldstep.models.form.tracking import Tracking

    name, config = os.path.basename(folder), FormConfig()
    source = os.environ.get(ENCODER) or config.pretrained
    log.info("Adding the encoder %s to %s. This is done only once.", source, name)
    try:
        encoder = WordEncoder(source)
    except InputError as error:
        where = f"To use a folder that holds it, set {ENCODER} to that folder"
        raise InputError(
            f"{name} needs the encoder {config.pretrained}. {error}. {where}"
        ) from None
    ontology, weights = stored.read_ontology(folder), load_file(os.path.join(folder, HEAD))
    head = build_head(config, ontology, encoder)
    expected, found = weights["field_names"], head.field_names.numpy()
    if expected.shape != found.shape or not np.allclose(expected, found, atol=1e-2):
        raise InputError(
            f"{source}: {name} was trained with {config.pretrained}, and this is not it"
        )
    for key, weight in stored.named_weights(head).items():
        weight.assign(weights[key].astype(np.float32))
    export(Tracking(encoder, head, ontology), target)
    shipped, built = (os.path.join(each, stored.EXTRAS) for each in (folder, target))
    shutil.copytree(shipped, built, copy_function=shutil.copyfile, dirs_exist_ok=True)
