"""Where the published datasets are, and their SHA-256 checksums."""

from typing import NamedTuple

_GSCAN = "https://raw.githubusercontent.com/LauraRuis/groundedSCAN/master/data/"
_SCONE = "https://nlp.stanford.edu/projects/scone/scone.zip"
_COMMIT = "333cb2df91aa34ee527abc185198da3292406fe4"
_LIL_LAB = f"https://raw.githubusercontent.com/lil-lab/scone/{_COMMIT}/data/"
_WOZ = (
    "https://raw.githubusercontent.com/nmrksic/neural-belief-tracker/"
    "63b5933d867fd9dacc2bfadcc5f6be3a3ef8ee77/data/woz/"
)
_STAR = (
    "https://raw.githubusercontent.com/smartyfh/DST-STAR/"
    "0ce04f5b77a8c853c5de625a1efb755f1854c1e4/data/"
)


class Remote(NamedTuple):
    """A file to fetch. With `members` it is a zip archive, of which only those are unpacked."""

    name: str  # in the cache, and under a mirror
    url: str
    sha256: str | None
    members: dict[str, str | None] | None = None  # each file's name, and its checksum


Offer = tuple[Remote, ...]  # files that together make a dataset

# For train, dev and test: the official table's checksum, then that of lil-lab's JSON.
_SCONE_SUMS = {
    "alchemy": (
        (
            "b1776726eda49d9e315ed99bafef651b5e4d575645687ca16c8c2acc6f5b9723",
            "dabf923a1c5390e2a0e5ea5a869cd687bad0ccb10a0e4bd12739c3c47a678976",
        ),
        (
            "c87e33835eb6a3bbc9243adaf372045a7528bc0762083c1da0b7a5579b9cedbf",
            "a711d8c8e3f6654ced775d8e91815d665ac414ae25c34a4ebedc853ec0a8d4f6",
        ),
        (
            "671f2fd2452848a484db98842347e941ad1fca345e4ca03689c5ae3fd90337a1",
            "376d894b925316248c4dc164be56489830cacfb4c4483b0f62ac4731b488d693",
        ),
    ),
    "scene": (
        (
            "56e57d3a5df58b0380123cec079dc5506afd521e40d569e34aa84a06696ac879",
            "6c4aa6761518581dc3e9958949cba1a1e5281a9104e0664d30150381509433f2",
        ),
        (
            "22cd56727fa57d0344c637fe6f884e204af2c7b32377b736d64b46fbd34cd9ee",
            "e34f478b8d886178582a24082ac72f1b33b599080a4ee9628dcfa746000a1af4",
        ),
        (
            "794ced23f5e3b94a5171c8dd331c5b10faf1d07c1510a30686348b443011f5b0",
            "2ed7e79cb862fdfa17a198d809c0170e3b1995a6ca3f46df7329d257be36a3c6",
        ),
    ),
    "tangrams": (
        (
            "6aeaae20891d15e1685e35ab318727f9968fa171237b898670aaa113891e27c3",
            "aba4f0b94b8bb4713d28d98bdca62be28b4cab6de21019c28dd4015dca27a680",
        ),
        (
            "6fad2b56d534930bc596d8999582e49a54058303a7fed2e38f8ac38ca5d376a9",
            "93da0b5489285a9621b480f5377f818cd64dd8e3d01600c7a0a5c5c1ec1e08f1",
        ),
        (
            "fcc16d7ee22d1f1323f9a193e1be6d242ae6b462e106b6a215331071d562f469",
            "257066240b9e03081ee06c5b0dfaa084c46bdf48b577e6d478c18e173005a9b3",
        ),
    ),
}

_WOZ_SUMS = {
    "woz_train_en.json": "7cd9e971553e5f3e80bb0c93164bf4c619c7f49f45d636a0512474cdeb074485",
    "woz_validate_en.json": "ae1ea9067fd05c0179d349f140b38de1b2db587d5bfcb4f99ef0d77474ab00ad",
    "woz_test_en.json": "3673e433b21a6b0d74e9144bd059e64b29bc3e1c5dc0e18654a98ec597c0d72c",
}
# The archive's ontology lists the test split's values, so it is not unpacked.
_MULTIWOZ = Remote(
    "mwz2.1.zip",
    _STAR + "mwz2.1.zip",
    "8e6b53f2387395d34a24bc48436008ae1c4f97137b5174012c07cd63ad023247",
    dict.fromkeys(("train.tsv", "dev.tsv", "test.tsv")),
)


def _scone(world: str) -> tuple[Offer, Offer]:
    """The archive's own checksum is not published, so its members are checked instead."""
    sums = dict(zip(("train", "dev", "test"), _SCONE_SUMS[world], strict=True))
    tables: dict[str, str | None] = {f"{world}-{split}.tsv": sums[split][0] for split in sums}
    names = {split: f"{world}/{split}_sequences.json" for split in sums}
    copies = (Remote(name, _LIL_LAB + name, sums[split][1]) for split, name in names.items())
    return (Remote("scone.zip", _SCONE, None, tables),), tuple(copies)


def _gscan(name: str, sha256: str) -> tuple[Offer]:
    return ((Remote(name, _GSCAN + name, sha256, {"dataset.txt": None}),),)


# Each dataset's offers, in the order to try them.
OFFERS: dict[str, tuple[Offer, ...]] = {
    **{world: _scone(world) for world in _SCONE_SUMS},
    "gscan": _gscan(
        "compositional_splits.zip",
        "92228fef0551c5ac1de349c34a91ab714a159bd3f07979bd9704e1a89c7431f9",
    ),
    "gscan-length": _gscan(
        "target_length_split.zip",
        "6c506c9174c29d82aa4907f26d342c49cfce9fe6b970242bebcde8d540a9797c",
    ),
    "woz": (tuple(Remote(name, _WOZ + name, sha256) for name, sha256 in _WOZ_SUMS.items()),),
    "multiwoz": ((_MULTIWOZ,),),
}

# These archives have no published checksum, so the user is told how to fetch them.
BY_HAND = {
    "reascan": (
        "Open https://drive.google.com/file/d/1foVr1MPqPqBQgoOqVgVFWUIwXERPMM4I/view in a browser, "
        "and save ReaSCAN-v1.1.zip. Unzip it, and give --data the folder that holds "
        "ReaSCAN-compositional"
    ),
    "gscan-relations": (
        "Fetch https://storage.googleapis.com/gresearch/gscan/spatial_relation_splits.zip by hand. "
        "Unzip it, and give --data the folder that holds dataset.txt"
    ),
}


def published_file_names() -> set[str]:
    """The names of the files that `download` leaves in a dataset's folder."""
    remotes = [remote for offers in OFFERS.values() for offer in offers for remote in offer]
    names = [name for remote in remotes for name in remote.members or [remote.name]]
    # Anyone's files may have the names of MultiWOZ's.
    return {name.rpartition("/")[2] for name in names} - set(_MULTIWOZ.members or ())
