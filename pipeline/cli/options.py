"""Arguments that several commands share."""

from typing import Annotated

import typer

Model = Annotated[
    str, typer.Argument(help="A dataset's name, a run's folder, or a SavedModel folder.")
]
Dataset = Annotated[str, typer.Argument(help="alchemy, scene, tangrams, gscan or gscan-length.")]
File = Annotated[str, typer.Argument(help="SCONE TSV or JSON, gSCAN, or episodes.")]
Greedy = Annotated[bool, typer.Option("--greedy", help="Decode without the model's beam.")]
Split = Annotated[str | None, typer.Option(help="One split of a file that holds several.")]
OwnWorld = Annotated[str | None, typer.Option(metavar="MODULE:CLASS", help="Your own world.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show TensorFlow, Beam and TFX logs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
