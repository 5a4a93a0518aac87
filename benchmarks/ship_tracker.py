"""Ships the head of a WOZ run as `woz`, without the encoder.

python benchmarks/ship_tracker.py runs/forms/woz.seed0
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import tensorflow as tf
from safetensors.numpy import save

from worldstep.data.worlds.form.schema import Schema
from worldstep.models.form.shipped import HEAD
from worldstep.models.form.stored import EXTRAS, read_ontology, write_ontology
from worldstep.models.saved.card import card_path
from worldstep.models.saved.shipped import FOLDER

_CARD = """# woz

A form tracker for people who are looking for a restaurant in Cambridge, in English. Its fields are
`food`, `area` and `price range`. "dontcare" means that any value will do.

- **Data:** the train split of WOZ 2.0 (Mrkšić et al., 2017), which is under the Apache License 2.0,
  with copies in which values were replaced.
- **Score:** {score:.1f} joint goal accuracy on dev. It has not been scored on test.
- **Encoder:** these are the head's {parameters:,} parameters alone. The first use fetches
  `google/flan-t5-small` from Hugging Face, or reads the folder that `WORLDSTEP_ENCODER` names.
- **Made by:** `python benchmarks/forms.py DATA woz`, and then `benchmarks/ship_tracker.py`.
"""


def main(run: str) -> None:
    export, target = Path(run, "model"), Path(FOLDER, "woz")
    shutil.rmtree(target, ignore_errors=True)
    (target / EXTRAS).mkdir(parents=True)
    reader = tf.train.load_checkpoint(str(export / "variables" / "variables"))
    keys = [key for key in reader.get_variable_to_shape_map() if key.startswith("head/")]
    (target / HEAD).write_bytes(save({key.split("/")[1]: reader.get_tensor(key) for key in keys}))
    shutil.copyfile(card_path(str(export)), card_path(str(target)))

    # Training never reads `required`. It tells an assistant what to ask for.
    ontology = read_ontology(str(export))
    required = {"required": ["food", "area", "price range"]}
    schema = Schema.of(ontology.schema.to_json_schema() | required)
    write_ontology(str(target), replace(ontology, schema=schema, inferred=False))
    metrics = json.loads(Path(run, "metrics.json").read_text())
    figures = {"score": metrics["splits"]["dev"]["acc_all"], "parameters": metrics["parameters"]}
    (target / "README.md").write_text(_CARD.format(**figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
