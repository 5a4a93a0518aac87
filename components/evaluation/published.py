"""Published scores, to set beside a user's own."""

from typing import Any, NamedTuple

from worldstep.data.datasets.split_names import REASCAN_LETTERS, RELATION_NUMERALS, SPLIT_LETTERS


class Figure(NamedTuple):
    mean: float
    deviation: float | None = None


class Published(NamedTuple):
    system: str
    split: str
    scores: dict[str, float | None]


def _row(text: str) -> tuple[Figure | None, ...]:
    """Parses cells such as `77.0±0.9`, with `-` where nothing was published."""
    return tuple(
        None if cell == "-" else Figure(*map(float, cell.split("±"))) for cell in text.split()
    )


SCONE_WORLDS = ("alchemy", "scene", "tangrams")
# Zhou et al.'s Table 1: acc_final and acc_all on each world's test set.
SCONE_TABLE = {
    "all": _row("77.0±0.9 86.6±0.5 72.9±1.8 84.9±0.7 60.1±2.4 79.0±0.8"),
    "final": _row("70.0±1.7 58.0±3.8 60.5±2.9 71.7±3.8 14.2±4.5 22.3±6.2"),
    "contrastive": _row("70.7±2.4 72.4±4.4 62.5±2.3 60.8±2.0 14.7±6.7 29.0±12.1"),
    "uniform": _row("62.8±3.0 80.0±1.3 54.3±1.5 75.2±0.8 23.7±3.2 60.2±2.5"),
}
# Their estimates, by hand, of the instruction pairs that cannot change places.
ORDER_MATTERS = {"alchemy": 39, "scene": 62, "tangrams": 85}

# Setzler et al.'s Table 1 and their two controls: exact match on splits A to I.
GSCAN_TABLE = {
    "baseline": _row(
        "97.69±.22 54.96±39.39 23.51±21.82 0±0 35.02±2.35 92.52±6.75 0±0 22.7±4.59 2.1±.05"
    ),
    "baseline-random": _row("- - - .28±.11 - - - - -"),
    "intermediate": _row("95.06±.76 - - .29±.23 - - - - -"),
    "rd": _row(
        "99.22±.16 82.28±11.5 56.29±7.42 3.11±.87 57.99±7.21 98.51±.29 0±0 21.94±.15 84.42±3.24"
    ),
    "rd-random": _row(
        "98.39±.17 62.19±24.08 56.52±29.7 43.6±6.05 53.89±5.39 95.74±.75 0±0 21.95±.03 79.27±.38"
    ),
}
# The decoder states on split I whose step their probe read to within 1.
STEP_PROBE = {"baseline": 99.54, "rd": 22.43}

# The random test split, then A1 to C2. The first two rows are from ReaSCAN's leaderboard, and the
# others are as Kamali and Kordjamshidi (2023) list them.
REASCAN_TABLE = {
    "M-LSTM (Wu et al., 2021)": _row("74.47 50.36 14.65 50.98 52.17 39.41 49.68 25.74"),
    "GCN-LSTM (Wu et al., 2021)": _row("97.10 92.25 42.05 87.46 69.74 52.80 57.01 22.07"),
    "GroCoT (Sikarwar et al., 2022)": _row("- 99.6 93.1 98.9 93.9 86.0 76.3 27.3"),
    "Syntax-guided (Kamali and Kordjamshidi, 2023)": _row(
        "- 99.65 97.37 99.62 95.46 90.15 92.55 21.77"
    ),
}
# Splits I to VI, from the same paper. Its own rows here and above use dependency parses.
RELATIONS_TABLE = {
    "Baseline (Ruis et al., 2020)": _row("86.5 40.1 86.1 5.5 81.4 81.8"),
    "Qiu et al. (2021)": _row("94.7 64.4 94.9 49.6 59.3 49.5"),
    "GroCoT (Sikarwar et al., 2022)": _row("99.9 98.6 99.9 99.7 99.5 96.5"),
    "Syntax-guided (Kamali and Kordjamshidi, 2023)": _row("99.91 99.93 99.41 99.96 99.03 97.38"),
}

_GSCAN = {
    "Baseline (Ruis et al., 2020)": GSCAN_TABLE["baseline"],
    "Recursive Decoding (Setzler et al., 2022)": GSCAN_TABLE["rd"],
    "Qiu et al. (2021)": _row("99.95 99.90 99.25 0 99.02 99.98 0 22.16 -"),
}
_SCONE = {
    "T5-base, all steps (Zhou et al., 2023)": SCONE_TABLE["all"],
    "T5-base, final step (Zhou et al., 2023)": SCONE_TABLE["final"],
    "Yeh and Chen (2019), with annotated programs": _row("76.1 - 75.1 - 72.5 -"),
}
# Joint goal accuracy on test. NLP-progress lists the WOZ 2.0 rows. STAR's is from its own README,
# and the other MultiWOZ 2.1 rows are as the BREAK paper (Won et al., 2023) lists them.
WOZ_TABLE = {
    "Neural Belief Tracker (Mrkšić et al., 2017)": 84.4,
    "GLAD (Zhong et al., 2018)": 88.1,
    "BERT-base (Lai et al., 2020)": 90.5,
}
_MULTIWOZ = {
    "T5-small, fine-tuned": 53.3,
    "TripPy, BERT-base (Heck et al., 2020)": 55.3,
    "STAR, BERT-base, given every test value (Ye et al., 2021)": 56.36,
}
# A split is known by its sizes, and by fields that its gold sets.
_FORM_TABLES = (
    ((200, 400), {"area", "food", "price range"}, WOZ_TABLE),
    ((999, 1000), {"hotel-book stay", "taxi-leaveat", "attraction-type"}, _MULTIWOZ),
)
_GRID_TABLES = (
    (SPLIT_LETTERS, _GSCAN),
    (RELATION_NUMERALS, RELATIONS_TABLE),
    (REASCAN_LETTERS, REASCAN_TABLE),
)


def published_scores(world: str, split: str, letter: str | None) -> list[Published]:
    """Returns the scores to set beside a split. A grid's need the split to have its `letter`."""
    if world in SCONE_WORLDS:
        column = 2 * SCONE_WORLDS.index(world)
        return [
            Published(system, "test", _means(acc_final=row[column], acc_all=row[column + 1]))
            for system, row in _SCONE.items()
        ]
    found = [
        (system, row[list(letters).index(split)])
        for letters, table in _GRID_TABLES
        if letter and letters.get(split) == letter
        for system, row in table.items()
    ]
    return [Published(name, split, _means(exact_match=x)) for name, x in found if x is not None]


def published_form_scores(metrics: dict[str, Any]) -> list[Published]:
    """Returns the scores to set beside a split of forms, which is known from its `metrics`."""
    fields = {path for path, scores in metrics.get("fields", {}).items() if scores["support"]}
    return [
        Published(system, "test", {"acc_all": score})
        for sizes, known, table in _FORM_TABLES
        if metrics["count"] in sizes and known <= fields
        for system, score in table.items()
    ]


def _means(**figures: Figure | None) -> dict[str, float | None]:
    return {name: None if figure is None else figure.mean for name, figure in figures.items()}
