"""What each paper's Table 1 is made of, and what the paper found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from worldstep.components.evaluation.published import (
    GSCAN_TABLE,
    REASCAN_TABLE,
    RELATIONS_TABLE,
    SCONE_TABLE,
    SCONE_WORLDS,
    WOZ_TABLE,
    Figure,
)
from worldstep.data.datasets.registry import DATASETS
from worldstep.data.datasets.split_names import REASCAN_LETTERS, RELATION_NUMERALS, SPLIT_LETTERS
from worldstep.data.records.supervision import Supervision

Scale = Literal["cpu", "paper"]


class Column(NamedTuple):
    title: str
    dataset: str
    splits: tuple[str, ...]  # the first that the data has is shown
    metric: str


@dataclass(frozen=True)
class TableRow:
    name: str
    model: str | None  # a preset's name after its dataset's, or None for the compact one
    published: tuple[Figure | None, ...]  # by column, or empty
    settings: Mapping[str, Any] = field(default_factory=dict)
    only: str | None = None  # the one dataset that it is for
    # A model that is not the paper's has one scale. These replace the table's `cpu_settings`.
    own_scale: Mapping[str, Any] | None = None
    given: str = ""  # what its model is given, for the notes


@dataclass(frozen=True)
class Table:
    name: str
    source: str
    columns: tuple[Column, ...]
    rows: tuple[TableRow, ...]
    paper_seeds: int
    cpu_seeds: int = 1
    cpu_settings: Mapping[str, Any] = field(default_factory=dict)
    cpu_settings_for_files: Mapping[str, Any] = field(default_factory=dict)
    # For each dataset, the names that its folder may have within `--data`.
    folders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    cpu_note: str = ""  # where CPU scale departs from the paper's method
    presets_of: str | None = None  # the dataset whose presets the papers' models use, if another
    others: Mapping[str, tuple[Figure | None, ...]] = field(default_factory=dict)  # published only
    mean_from: int | None = None  # Papers also give the mean of the columns from this one on.

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(column.dataset for column in self.columns))


_SCONE_ROWS: dict[str, dict[str, Any]] = {
    "all": {"supervision": "all"},
    "final": {"supervision": "final"},
    "contrastive": {"supervision": "final", "contrastive": True},
    "uniform": {"supervision": "uniform"},
}
_REAL_TEXT = {
    "data.synthetic": 0,
    "model.permute": False,
    "model.mirror": False,
    "train.steps": 1500,
}
_T5_GIVEN = (
    "the first state and instructions; from scratch, also synthetic episodes and renamed values"
)
_RECURSIVE_GIVEN = "every state, synthetic episodes, renamed values and, in Scene, mirror images"
_REAL_GIVEN = "every state of the train split, and no other episodes, renaming or mirroring"
_COMPACT_GIVEN = "the world's actions and rules and, with every label, synthetic episodes"
_SCONE = Table(
    "scone",
    "Zhou et al. (2023): T5-base on the test sets, over 10 runs",
    tuple(
        Column(f"{world} {metric}", world, ("test", "dev"), metric)
        for world in SCONE_WORLDS
        for metric in ("acc_final", "acc_all")
    ),
    (
        *(
            TableRow(name, "t5", SCONE_TABLE[name], own, given=_T5_GIVEN)
            for name, own in _SCONE_ROWS.items()
        ),
        TableRow("recursive", "t5-recursive", (), own_scale={}, given=_RECURSIVE_GIVEN),
        TableRow("recursive-real", "t5-recursive", (), own_scale=_REAL_TEXT, given=_REAL_GIVEN),
        *(
            TableRow(f"compact-{name}", None, (), _SCONE_ROWS[name], None, {}, _COMPACT_GIVEN)
            for name in get_args(Supervision)
        ),
    ),
    paper_seeds=10,
    cpu_settings={
        "model.fixed_length": True,
        "train.steps": 2000,
        "train.batch_size": 48,
        "train.cooldown": 0.2,
        "train.keep": "last",
    },
    cpu_settings_for_files={"data.synthetic": 4000},
)

_RELATIONAL_GIVEN = (
    "the world's rules, where each gold walk ends, and a design made for these splits"
)
_RANDOM = {"data.random_headings": True}
_GSCAN = Table(
    "gscan",
    "Setzler et al. (2022): the published draw of each split, over 3 runs",
    tuple(
        Column(letter, "gscan-length" if letter == "I" else "gscan", (split,), "exact_match")
        for split, letter in SPLIT_LETTERS.items()
    ),
    (
        TableRow("baseline", "baseline", GSCAN_TABLE["baseline"]),
        TableRow("baseline-random", "baseline", GSCAN_TABLE["baseline-random"], _RANDOM, "gscan"),
        TableRow(
            "intermediate",
            "baseline",
            GSCAN_TABLE["intermediate"],
            _RANDOM | {"model.intermediate": True},
            "gscan",
        ),
        TableRow("rd", "rd", GSCAN_TABLE["rd"]),
        TableRow("rd-random", "rd", GSCAN_TABLE["rd-random"], _RANDOM),
    ),
    paper_seeds=3,
    folders={name: DATASETS[name].folder_names for name in ("gscan", "gscan-length")},
    cpu_note="Unlike the paper, CPU scale defaults to Muon, no dropout and model.objects_first.",
)


def _successor(
    dataset: str, letters: Mapping[str, str], others: Mapping[str, tuple[Figure | None, ...]]
) -> Table:
    """The table of a successor of gSCAN, whose first split is the one in distribution."""
    return Table(
        dataset,
        "each system on the published draw, as Kamali and Kordjamshidi (2023) list them",
        tuple(Column(name, dataset, (split,), "exact_match") for split, name in letters.items()),
        (
            TableRow("relational", None, (), own_scale={}, given=_RELATIONAL_GIVEN),
            TableRow("baseline", "baseline", ()),
            TableRow("rd", "rd", ()),
        ),
        paper_seeds=3,
        cpu_settings={"train.steps": 1200, "data.train_limit": 20_000},
        folders={dataset: DATASETS[dataset].folder_names},
        cpu_note="The baseline and rd rows use the gSCAN presets of those names.",
        presets_of="gscan",
        others=others,
        mean_from=1,
    )


_SUCCESSORS = (
    _successor("reascan", REASCAN_LETTERS, REASCAN_TABLE),
    _successor("gscan-relations", RELATION_NUMERALS, RELATIONS_TABLE),
)
_WOZ = Table(
    "woz",
    "with every label, on test. The label budgets are those of Zhou et al. (2023)",
    (Column("joint goal accuracy", "woz", ("test", "dev"), "acc_all"),),
    (
        *(
            TableRow(name, None, (), {"supervision": name}, own_scale={})
            for name in get_args(Supervision)
        ),
        *(
            TableRow(f"all-{count}", None, (), {"data.train_episodes": count}, own_scale={})
            for count in (25, 50, 100, 200)
        ),
    ),
    paper_seeds=3,
    cpu_seeds=3,
    folders={"woz": DATASETS["woz"].folder_names},
    others={system: (Figure(score),) for system, score in WOZ_TABLE.items()},
)
TABLES = {table.name: table for table in (_SCONE, _GSCAN, *_SUCCESSORS, _WOZ)}
