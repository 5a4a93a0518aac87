"""Damaged files give a result or a message, never a traceback. Whole ones survive a round trip."""

import contextlib
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import WORLDS, gscan_example, wander

import worldstep
from worldstep import Episode, InputError
from worldstep.components.evaluation.scoring import score_files
from worldstep.components.report.page import score_page
from worldstep.data.predictions.reader import Keys

EPISODE = {
    "id": "a",
    "world": "tangrams",
    "state": "1:0 2:3",
    "instructions": ["swap", "drop"],
    "states": ["1:3 2:0", None],
    "actions": [None, ["remove 1"]],
    "tags": {"k": 1},
}
SEQUENCE = {
    "identifier": "a",
    "initial_env": "1:A 2:D",
    "utterances": [{"instruction": "swap", "after_env": "1:D 2:A"}],
}
PREDICTION = {
    "id": "a",
    "states": ["1: three, 2: zero", "1:0"],
    "actions": [["swap 1 2"], "remove 1"],
}
BASELINE = {
    "input": ["push", "a", "circle"],
    "prediction": ["walk"],
    "target": ["walk"],
    "situation": [gscan_example()["situation"]],
}
TSV = b'id\tstate\na\t1:0 2:3\t"swap"\t1:3 2:0\tdrop\t?\nb\t1:4\tdrop\t\n'

many = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)))
ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        1e308,
        2**63,
        "",
        "?",
        "1:9",
        "walk",
        "\x00",
        "٣",
        "1" * 5000,
        [],
        {},
        [[]],
        [None],
        {"0": 1},
    ]
)
MARKS = st.sampled_from(
    [
        b"",
        b"\t",
        b"\n",
        b"\r",
        b'"',
        b",",
        b"{",
        b"[",
        b"]",
        b":",
        b"\xff",
        b"\x00",
        b"9" * 30,
        b"\x1f\x8b",
    ]
)


@st.composite
def altered(draw, value):
    """With one part, at any depth, dropped or replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 0:
        return draw(ODD)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy)))))
    if draw(st.integers(0, 5)) == 0:
        del copy[key]
    else:
        copy[key] = draw(altered(copy[key]))
    return copy


@st.composite
def damaged(draw, value):
    if not isinstance(value, bytes) and draw(st.booleans()):
        return json.dumps(draw(altered(value))).encode()
    text = (
        value
        if isinstance(value, bytes)
        else json.dumps(value, indent=draw(st.sampled_from([None, 1]))).encode()
    )
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(MARKS) + text[at + draw(st.integers(0, 6)) :]
    return text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


FRAME = {"service": "A", "state": {"slot_values": {"b": ["a", "A"]}}}
GOLD = [
    TSV,
    EPISODE,
    [SEQUENCE],
    gscan_example(),
    {"examples": {"dev": [gscan_example()]}},
    [BASELINE],
    {"messages": [{"role": "user", "content": [{"text": "a"}], "state": {"b": 1}}], "split": "dev"},
    {"dialogue": [{"transcript": "a", "belief_state": [{"act": "inform", "slots": [["b", "a"]]}]}]},
    {"turns": [{"speaker": "USER", "utterance": "a", "frames": [FRAME]}]},
    b"dialogue_id,turn,system,user,food\nc,1,b,c,thai\nc,0,,a,none\n",
]


@many
@given(st.sampled_from(GOLD).flatmap(damaged))
def test_damaged_data(folder, contents):
    (folder / "data").write_bytes(contents)
    for use in (worldstep.read, worldstep.inspect):
        with contextlib.suppress(InputError):
            assert use(folder / "data")


@many
@given(
    st.data(),
    st.sampled_from(
        [
            (EPISODE, PREDICTION),
            (EPISODE, {"id": "a", "actions": PREDICTION["actions"]}),
            (BASELINE, BASELINE),
        ]
    ),
)
def test_damaged_predictions(folder, data, pair):
    paths = [str(folder / "gold"), str(folder / "predictions")]
    (folder / "gold").write_text(json.dumps(pair[0]))
    (folder / "predictions").write_bytes(data.draw(damaged(pair[1])))
    try:
        scored = score_files(paths[0], paths[1:], None, None, Keys())
    except InputError as error:
        assert str(error).startswith(paths[1])
    else:
        assert score_page(paths[0], scored, None)


@given(
    st.sampled_from(WORLDS),
    st.integers(0, 99),
    st.lists(
        st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), min_size=1, max_size=3
    ),
)
def test_an_episode_survives_its_file(folder, spec, seed, said):
    world, states, _ = wander(spec, rows=1, steps=len(said), seed=seed)
    first, *later = map(world.format, states)
    episode = Episode(said[0], world.name, first, said, later, tags={said[0]: seed})
    (folder / "whole").write_text(json.dumps(episode.to_json()))
    assert worldstep.read(folder / "whole", world=spec) == [episode]
