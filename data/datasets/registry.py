"""What is particular to each dataset. To add a dataset, add an entry to `DATASETS`."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from worldstep.data.datasets.archives import BY_HAND, OFFERS, Offer
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, unknown
from worldstep.data.generators.bookings import dataset as bookings
from worldstep.data.generators.cart import CartDataset
from worldstep.data.generators.gscan.dataset import GscanDataset
from worldstep.data.generators.gscan.headings import facing
from worldstep.data.generators.options import Generated, GeneratorOptions
from worldstep.data.generators.reascan.dataset import ReascanDataset
from worldstep.data.generators.relations.dataset import RelationsDataset
from worldstep.data.generators.scone.dataset import SIZES, SconeDataset


class FewShot(NamedTuple):
    """A held-out split, of which `data.shots` examples are in train, and the word that it tests."""

    split: str
    word: str


class Start(NamedTuple):
    """A first state, and instructions that can be carried out in order from it."""

    state: str
    examples: Sequence[str]
    assistant: Sequence[str] = ()  # what is said before each, in a conversation


@dataclass(frozen=True)
class DatasetSpec:
    """How a dataset is generated, downloaded and found in a folder."""

    world: str  # a built-in world's name
    generator: Callable[[GeneratorOptions], Generated] | None  # None if it is only published
    options: tuple[str, ...]  # which of `OPTIONAL` the generator accepts
    folder_names: tuple[str, ...]  # the names that its folder may have within `--data`
    offers: tuple[Offer, ...]  # the ways to download it, in the order to try them
    by_hand: str = ""  # how to fetch files that cannot be downloaded and verified
    synthetic_limit: int = 0  # the most generated episodes that may be added to real ones
    few_shot: FewShot | None = None
    set_heading: Callable[[Episode, int], Episode] | None = None  # for `data.random_headings`
    start: Start | None = None  # for the playground, if the world's own example does not suit
    schema: dict[str, Any] | None = None  # the JSON Schema of the forms that are generated


# Every generator accepts the other fields of `GeneratorOptions`.
OPTIONAL = ("shots", "random_headings", "turns", "varied")

_CAUTIOUSLY = FewShot("adverb_1", "cautiously")


def _scone(world: str) -> DatasetSpec:
    return DatasetSpec(
        world=world,
        generator=functools.partial(SconeDataset, world),
        options=("turns", "varied"),
        folder_names=(world,),
        offers=OFFERS[world],
        synthetic_limit=SIZES["train"],
    )


DATASETS = {
    "alchemy": _scone("alchemy"),
    "scene": _scone("scene"),
    "tangrams": _scone("tangrams"),
    "gscan": DatasetSpec(
        world="gscan",
        generator=functools.partial(GscanDataset, by_length=False),
        options=("shots", "random_headings"),
        folder_names=("compositional", "compositional_splits", "gscan"),
        offers=OFFERS["gscan"],
        few_shot=_CAUTIOUSLY,
        set_heading=facing,
    ),
    "gscan-length": DatasetSpec(
        world="gscan",
        generator=functools.partial(GscanDataset, by_length=True),
        options=("random_headings",),
        folder_names=("length", "target_length_split", "gscan-length"),
        offers=OFFERS["gscan-length"],
        few_shot=_CAUTIOUSLY,
        set_heading=facing,
        start=Start(
            "grid:12 agent:0,1,east 2,10:green,square,1 9,4:red,circle,3",
            ("push the red circle", "walk to a green square"),
        ),
    ),
    "reascan": DatasetSpec(
        world="reascan",
        generator=ReascanDataset,
        options=(),
        folder_names=("reascan", "reascan-v1.1"),
        offers=(),
        by_hand=BY_HAND["reascan"],
    ),
    "gscan-relations": DatasetSpec(
        world="gscan",
        generator=RelationsDataset,
        options=(),
        folder_names=("gscan-relations", "spatial_relation_splits"),
        offers=(),
        by_hand=BY_HAND["gscan-relations"],
        start=Start(
            "grid:6 agent:0,0,east 1,4:red,circle,2 2,4:blue,square,3 4,1:red,circle,2 "
            "4,2:green,cylinder,4",
            ("walk to a circle north of a square", "push a circle next to a green cylinder"),
        ),
    ),
    "text": DatasetSpec(
        world="text", generator=CartDataset, options=("turns",), folder_names=("text",), offers=()
    ),
    "form": DatasetSpec(
        world="form",
        generator=bookings.BookingsDataset,
        options=(),
        folder_names=("form",),
        offers=(),
        schema=bookings.SCHEMA,
    ),
    "woz": DatasetSpec(
        world="form",
        generator=None,
        options=(),
        folder_names=("woz",),
        offers=OFFERS["woz"],
        start=Start(
            "{}",
            (
                "I'm after a cheap place for dinner",
                "Thai, somewhere in the north",
                "Then make it Italian instead",
            ),
            ("", "What kind of food, and where?", "I have no cheap Thai in the north."),
        ),
    ),
    "multiwoz": DatasetSpec(
        world="form",
        generator=None,
        options=(),
        folder_names=("multiwoz", "mwz2.1"),
        offers=OFFERS["multiwoz"],
    ),
}


def dataset_spec(dataset: str) -> DatasetSpec:
    if dataset not in DATASETS:
        raise unknown("dataset", dataset, DATASETS)
    return DATASETS[dataset]


@functools.lru_cache(maxsize=1)
def generated(dataset: str, options: GeneratorOptions) -> Generated:
    """Generates a dataset. It is cached, because each worker draws many ranges from it."""
    spec = dataset_spec(dataset)
    if spec.generator is None:
        raise InputError(
            f"{dataset} has no generator. `worldstep download {dataset}` fetches its files, and "
            "prints the folder to give as --data"
        )
    for name in OPTIONAL:
        if name not in spec.options and getattr(options, name) != getattr(GeneratorOptions, name):
            raise InputError(f"the {dataset} generator has no use for {name}")
    return spec.generator(options)
