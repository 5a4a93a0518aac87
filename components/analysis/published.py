"""Published scores, to set beside a user's own."""

from typing import NamedTuple

from worldstep.data.sources import SPLIT_LETTERS

# Exact match on splits A to I.
_GSCAN = {
    "Baseline (Ruis et al., 2020)": (97.69, 54.96, 23.51, 0.0, 35.02, 92.52, 0.0, 22.70, 2.10),
    "Recursive Decoding (Setzler et al., 2022)": (
        *(99.22, 82.28, 56.29, 3.11, 57.99, 98.51, 0.0, 21.94, 84.42),
    ),
    "Qiu et al. (2021)": (99.95, 99.90, 99.25, 0.0, 99.02, 99.98, 0.0, 22.16, None),
}
# acc_final and acc_all on the test sets of Alchemy, Scene and Tangrams, from Zhou et al.'s Table 1.
_SCONE = {
    "T5-base, all steps (Zhou et al., 2023)": ((77.0, 86.6), (72.9, 84.9), (60.1, 79.0)),
    "T5-base, final step (Zhou et al., 2023)": ((70.0, 58.0), (60.5, 71.7), (14.2, 22.3)),
    "Yeh and Chen (2019), with annotated programs": ((76.1, None), (75.1, None), (72.5, None)),
}
_SCONE_WORLDS = ("alchemy", "scene", "tangrams")
_SIDES = {"target_lengths": 12}  # every other published split has a side of 6


class Published(NamedTuple):
    system: str
    split: str
    scores: dict[str, float | None]


def published_scores(world: str, split: str, slots: int) -> list[Published]:
    """`slots` is the size of a state, which tells gSCAN's two datasets apart."""
    if world in _SCONE_WORLDS:
        column = _SCONE_WORLDS.index(world)
        return [
            Published(system, "test", dict(zip(("acc_final", "acc_all"), row[column], strict=True)))
            for system, row in _SCONE.items()
        ]
    if world != "gscan" or split not in SPLIT_LETTERS or slots != _SIDES.get(split, 6) ** 2:
        return []
    column = list(SPLIT_LETTERS).index(split)
    found = [(system, row[column]) for system, row in _GSCAN.items()]
    return [Published(name, split, {"exact_match": x}) for name, x in found if x is not None]
