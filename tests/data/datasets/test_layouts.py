"""Datasets as other programs lay them out."""

import csv
import io
import json
import tracemalloc

import pytest
from samples import gscan_example

from worldstep import Episode, InputError, inspect, read
from worldstep.data.datasets.reading import stream
from worldstep.data.datasets.sources import DataConfig, find_source
from worldstep.data.utils.versioned_json import read_json


def row(name):
    return f"{name}\t1:0 2:3\tswap {name}\t1:3 2:0\n"


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


ALCHEMY = "x\t1:g 2:_ 3:_ 4:_ 5:_ 6:_ 7:_\twait\t?\n"
LAYOUTS = {
    "hub shards": {
        "data/train-00000-of-00002.tsv": row("a"),
        "data/train-00001-of-00002.tsv": row("b"),
        "data/validation-00000-of-00001.tsv": row("c"),
    },
    "beam shards": {
        "train.tsv-00000-of-00002": row("a"),
        "train.tsv-00001-of-00002": row("b"),
        "dev.tsv": row("c"),
    },
    "a folder for each split": {
        "train/part-2.tsv": row("a"),
        "train/part-10.tsv": row("b"),
        "train/_SUCCESS": "",
        "val/part-0.tsv": row("c"),
    },
    "a folder for each world": {
        "tangrams/train.tsv": row("a") + row("b"),
        "tangrams/dev.tsv": row("c"),
        "alchemy/train.tsv": ALCHEMY,
    },
    "prefixes and a variant": {
        "scone_tangrams_train.tsv": row("a") + row("b"),
        "scone-tangrams-dev.tsv": row("c"),
        "tangrams-train-orig.tsv": row("d"),
        "scone-alchemy-dev.tsv": ALCHEMY,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_run_and_inspect_find_the_same_splits(tmp_path, layout):
    lay_out(tmp_path, LAYOUTS[layout])
    source = find_source("tangrams", "tangrams", DataConfig(path=str(tmp_path)))
    chunks = [chunk for part in source.parts() for chunk in part.chunks()]
    assert {c.split: [e.id for e in c.episodes] for c in chunks} == {
        "train": ["a", "b"],
        "dev": ["c"],
    }
    splits = inspect(tmp_path)["worlds"]["tangrams"]["splits"]
    assert {name: split["episodes"] for name, split in splits.items()} == {"train": 2, "dev": 1}
    assert [episode.id for episode in read(tmp_path, "dev", "tangrams")] == ["c"]


def test_positions_run_on_through_shards_and_none_may_be_missing(tmp_path):
    names = [f"test-0000{number}-of-00003.jsonl" for number in range(3)]
    lay_out(tmp_path, dict.fromkeys(names, json.dumps(gscan_example())))
    assert [episode.id for episode in read(tmp_path, "test")] == ["0", "1", "2"]
    (tmp_path / names[1]).unlink()
    with pytest.raises(InputError, match="a shard is missing"):
        read(tmp_path, "test")


def test_files_beside_dataset_txt_are_passed_over(tmp_path):
    bundle = json.dumps({"examples": {"train": [gscan_example()], "dev": [gscan_example()] * 2}})
    strays = {
        "train.json": '[{"situation": [[0]]}]',
        "train.tfrecord": b"\x10" + b"\0" * 7 + b"\xff",
    }
    lay_out(tmp_path, {"dataset.txt": bundle} | strays)
    found = inspect(tmp_path)
    assert found["passed_over"] == list(strays)
    assert found["worlds"]["gscan"]["splits"]["dev"]["episodes"] == 2


def test_a_missing_published_file_points_to_download(tmp_path):
    with pytest.raises(InputError, match="worldstep download"):
        read(tmp_path / "dataset.txt", "dev")


def with_objects(placed):
    return gscan_example(situation=gscan_example()["situation"] | {"placed_objects": placed})


def as_csv(fields):
    text = io.StringIO()
    csv.writer(text).writerows([["", *fields], [0, *fields.values()]])
    return text.getvalue()


OBJECTS = gscan_example()["situation"]["placed_objects"]
BY_FIELD = {
    "position": {"row": [2, 0], "column": [1, 3]},
    "object": {"shape": ["circle", "square"], "color": ["red", "blue"], "size": [1, 4]},
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(with_objects(OBJECTS | {"2": None})),
        json.dumps(with_objects([*OBJECTS.values(), {"position": None, "object": None}])),
        json.dumps(with_objects(BY_FIELD)),
        as_csv(gscan_example()),
    ],
)
def test_padded_and_columnar_objects(tmp_path, text):
    lay_out(tmp_path, {"file": text})
    (episode,) = read(tmp_path / "file")
    assert episode.state == "grid:4 agent:0,1,east 0,3:blue,square,4 2,1:red,circle,1"


@pytest.mark.parametrize(
    "text",
    [
        "\t0\t1\t2\t3\n0\ta\t1:0 2:3\tswap\t1:3 2:0\n",
        "name,begin,text,result\na,1:0 2:3,swap,1:3 2:0\n",
        "0\ta\t1:0 2:3\tswap\t1:3 2:0\n",
        "id,state_0,instruction_1,state_1,fold\na,1:0 2:3,swap,1:3 2:0,4\n",
        "instruction_1,state_1,initial_state,id\nswap,1:3 2:0,1:0 2:3,a\n",
        as_csv({"id": "a", "state": "1:0 2:3", "instructions": ["swap"], "states": ["1:3 2:0"]}),
    ],
)
def test_tables_that_pandas_saved(tmp_path, text):
    lay_out(tmp_path, {"file": text})
    assert read(tmp_path / "file") == [Episode("a", "tangrams", "1:0 2:3", ["swap"], ["1:3 2:0"])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\t1:0 2:3\tswap them\tundo that\tdrop one\n", "'undo that' stands where the state"),
        ("a\t1:0 2:3\tswap\t1:3 2:0\tchecked twice\n", "no state follows instruction 2"),
        ("a\t1:0\t" + "a," * 2001 + "\t?\n", "2,001 words, and the limit is 2,000"),
        ("a\t1:0\t" + "a" * 140_000 + "\t?\n", "a cell has over 131,072 characters"),
        ('[{"id": "' + "a" * 2**24 + "a" * 2**21, "over 16,777,216 characters, which is the limit"),
    ],
    ids=["no states", "a note", "punctuation", "a long cell", "a long example"],
)
def test_what_cannot_be_predicted_is_refused_by_its_cause(tmp_path, text, cause):
    lay_out(tmp_path, {"file": text})
    with pytest.raises(InputError, match=cause):
        list(stream(str(tmp_path / "file"), labels=False))


def test_reading_does_not_keep_the_states_within_a_turn(tmp_path):
    episode = {
        "state": "grid:64 agent:0,0,east",
        "instructions": ["go"],
        "actions": [["walk"] * 500],
    }
    lay_out(tmp_path, {"file": json.dumps(episode)})
    tracemalloc.start()
    (found,) = read(tmp_path / "file")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.states == ["grid:64 agent:0,63,east"]
    assert peak < 500 * 64 * 64 * 6  # a byte for each number in those states


def test_an_episode_needs_a_list_of_instructions():
    with pytest.raises(InputError, match="'instructions' must be a list"):
        Episode("a", "tangrams", "1:0", "swap it")


def test_an_older_format_version_opens_and_a_newer_does_not(tmp_path):
    lay_out(tmp_path, {"old": '{"format_version": 0, "a": 1}', "new": '{"format_version": 99}'})
    assert read_json(str(tmp_path / "old")) == {"a": 1}
    with pytest.raises(InputError, match="upgrade worldstep"):
        read_json(str(tmp_path / "new"))
