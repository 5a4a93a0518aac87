"""Arguments that several commands share."""

from typing import Annotated

import typer

Model = Annotated[
    str, typer.Argument(help="A dataset's name, a run's folder, or a SavedModel folder.")
]
Dataset = Annotated[
    str,
    typer.Argument(
        help="form, woz, multiwoz, text, alchemy, scene, tangrams, gscan, gscan-length, reascan"
        " or gscan-relations."
    ),
]
File = Annotated[str, typer.Argument(help="Chat logs, a table, episodes or a benchmark's file.")]
Greedy = Annotated[bool, typer.Option("--greedy", help="Decode without the model's beam.")]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        metavar="P", help="Also refuse the turns below this, without a beam. 0 forces a guess."
    ),
]
Limit = Annotated[int | None, typer.Option(min=1, help="Only the first episodes.")]
Split = Annotated[str | None, typer.Option(help="One split of a file that holds several.")]
OwnWorld = Annotated[
    str | None, typer.Option(metavar="MODULE:CLASS", help="Your own world, or text.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show TensorFlow, Beam and TFX logs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Preset = typer.Argument(help="A preset, a TOML file, or a run's config.json.")
Data = Annotated[
    str | None, typer.Option(metavar="PATH", help="A folder or file. Default: generated data.")
]
SchemaFile = Annotated[
    str | None,
    typer.Option("--schema", metavar="FILE", help="A form's JSON Schema. Default: inferred."),
]
Seed = Annotated[int | None, typer.Option(help="Of the weights and the batches.")]
Steps = Annotated[int | None, typer.Option(help="Training steps.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
