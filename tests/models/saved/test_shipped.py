"""The weights that come with the package. Expected answers are worked out by hand."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import worldstep
from worldstep import Episode
from worldstep.models.saved.follower import find_export
from worldstep.models.saved.shipped import FOLDER, shipped_models

RESULTS = Path(__file__).parents[3] / "benchmarks/results"
NAMES = ["alchemy", "gscan", "gscan-length", "gscan-relations", "reascan", "scene", "tangrams"]
SPIN = ["turn left"] * 4

load = functools.cache(worldstep.load)


@pytest.fixture(scope="module", autouse=True)
def unload():
    yield
    load.cache_clear()


def test_the_models_with_cards_fit_in_thirty_megabytes():
    assert list(shipped_models()) == [*NAMES, "woz"]
    assert sum(path.stat().st_size for path in Path(FOLDER).rglob("*") if path.is_file()) < 30e6
    for name in NAMES:
        assert f"worldstep run {name}" in Path(FOLDER, name, "README.md").read_text()


@pytest.mark.parametrize(
    ("name", "state", "said", "last"),
    [
        (
            "alchemy",
            "1:_ 2:g 3:ppp 4:oo 5:r 6:_ 7:yy",
            ["pour the green one into the last beaker", "mix it", "throw out one unit of purple"],
            "1:_ 2:_ 3:pp 4:oo 5:r 6:_ 7:bbb",
        ),
        (
            "scene",
            "1:__ 2:__ 3:ry 4:__ 5:__ 6:__ 7:g_ 8:__ 9:__ 10:__",
            ["a man in blue appears to the left of the man in red", "he takes the yellow hat"],
            "1:__ 2:by 3:r_ 4:__ 5:__ 6:__ 7:g_ 8:__ 9:__ 10:__",
        ),
        (
            "tangrams",
            "1:0 2:1 3:2 4:3 5:4",
            ["remove the second figure", "add it back"] * 3 + ["swap the first and last figures"],
            "1:4 2:1 3:2 4:3 5:0",
        ),
    ],
)
def test_the_row_models_follow_plain_english(name, state, said, last):
    prediction = load(name).follow(state, said)
    assert prediction.states[-1] == last
    assert prediction.confidence[0] > 0.5


@pytest.mark.parametrize(
    ("name", "said", "actions"),
    [
        ("alchemy", ["pour green into yellow, then mix it"], ["pour 2 7", "mix 7"]),
        ("alchemy", ["thorw out teh ornage chemcal"], ["drain 4 2"]),
        (
            "scene",
            ["the man in gren leavs and a man in blue appears on the far left"],
            ["leave 7", "appear 1 b"],
        ),
        (
            "tangrams",
            [
                *["remove the second figure", "add it back"] * 3,
                "swap the third and fifth",
                *["remove the first figure", "add it back"] * 5,
                "repeat step 7",
            ],
            ["swap 3 5"],
        ),
    ],
)
def test_the_row_models_cope_with_how_people_type(name, said, actions):
    assert load(name).follow(load(name).world.example_state, said).actions[-1] == actions


@pytest.mark.parametrize(
    ("name", "said", "reason"),
    [
        ("alchemy", "drain the first beaker", "not there"),
        ("alchemy", "what is the weather today", "does not know 'weather'"),
        ("alchemy", "Don't touch the green one", "no change"),
        ("alchemy", "pour one unit of purple into the first beaker", "rules do not allow"),
        ("alchemy", "drain the green one, then drain the first beaker", "not there"),
        ("scene", "The man in red stays", "no change"),
        ("scene", "A man in a black shirt appears on the far left", "does not know 'black'"),
        ("alchemy", "sniff the purple chemical", "does not know"),
        ("tangrams", "Delete the last two", "several"),
        ("tangrams", "repeat step 3", "has not happened"),
    ],
)
def test_the_row_models_refuse_by_default_and_say_why(name, said, reason):
    model = load(name)
    start, then = model.world.example_state, model.world.example_instructions[0]
    prediction = model.follow(start, [said, then])
    assert (prediction.abstained, prediction.actions[0]) == ([True, False], [])
    assert prediction.states == [start, *model.follow(start, [then]).states]
    assert reason in prediction.reasons[0]
    assert prediction.reasons[1] is None


def test_the_saved_model_refuses_by_itself_unless_it_is_forced():
    model = load("alchemy")
    state, said = (
        tf.constant([model.world.example_state]),
        tf.constant([["drain the first beaker"]]),
    )
    signatures, inputs = model._export.signatures, {"state": state, "instructions": said}
    refused = signatures["follow_greedy"](**inputs)
    assert refused["abstained"][0, 0]
    assert refused["states"][0] == state
    options = {"greedy": tf.constant(False), "min_confidence": tf.constant(0.0)}
    forced = signatures["follow_with_options"](**inputs, **options)
    assert not forced["abstained"][0, 0]
    assert forced["states"][0] != state


@pytest.mark.parametrize(
    ("name", "first", "back"),
    [
        ("alchemy", "pour the purple one into the first beaker", "put it back"),
        ("alchemy", "pour the purple one into the first beaker", "undo that"),
        ("scene", "the man in green leaves", "he comes back"),
        ("scene", "the man in red moves to the far left", "undo that"),
    ],
)
def test_a_step_can_be_taken_back(name, first, back):
    start = load(name).world.example_state
    between, after = load(name).follow(start, [first, back]).states
    assert between != after == start


def test_a_step_that_no_action_takes_back_is_not_half_undone():
    model = load("scene")  # Nobody can come on with a hat.
    prediction = model.follow(model.world.example_state, ["the man in red leaves", "undo that"])
    assert prediction.abstained == [False, True]
    assert "undo the last step" in prediction.reasons[1]


@pytest.mark.parametrize(
    ("name", "said", "action"),
    [
        ("alchemy", "throw out one unit of the purple chemical", "drain 3 1"),
        ("tangrams", "swap the first and last figures", "swap 1 5"),
    ],
)
def test_an_instruction_that_is_given_twice_is_not_doubted(name, said, action):
    for model in load(name), worldstep.load(name, min_confidence=0.5):
        prediction = model.follow(model.world.example_state, [said, said])
        assert (prediction.actions, prediction.abstained) == ([[action]] * 2, [False] * 2)
    assert min(prediction.confidence) > 0.5


def test_a_doubtful_turn_changes_nothing_and_says_why():
    said = ["walk to the yellow square, zebra", "walk to the red circle"]
    model = worldstep.load("gscan", min_confidence=0.5)
    prediction = model.follow(start := model.world.example_state, said)
    assert (prediction.abstained, prediction.unknown_words) == ([True, False], [["zebra"], []])
    assert (prediction.states[0], prediction.actions[0]) == (start, [])
    assert prediction.states[1] == load("gscan").follow(start, said[1:]).states[0]
    with pytest.raises(worldstep.InputError, match="from 0 to 1"):
        worldstep.load("gscan", min_confidence=50)


@pytest.mark.slow
def test_the_prompt_keeps_the_world_and_undoes():
    typed = [
        "undo",
        "empty the red one",
        "make me a sandwich",
        ":state x",
        "empty the green one",
        "undo",
        "empty the last one",
    ]
    command = [sys.executable, "-m", "worldstep", "follow", "alchemy", "--min-confidence", "0.5"]
    result = subprocess.run(
        command, input="\n".join(typed), capture_output=True, text=True, check=True
    )
    assert result.stdout.strip().endswith("1:_ 2:g 3:ppp 4:oo 5:_ 6:_ 7:_")
    assert "Nothing was done" in result.stdout
    assert "nothing to undo" in result.stderr
    assert "bad alchemy state" in result.stderr


def test_gscan_pulls_while_spinning_to_the_south_west_on_a_large_grid():
    state = "grid:30 agent:2,25,east 0,0:red,square,1 20,5:red,square,3"
    prediction = load("gscan").follow(state, ["pull a big square while spinning"])
    west = [*SPIN, "turn left", "turn left", "walk", *[*SPIN, "walk"] * 19]
    south = [*SPIN, "turn left", "walk", *[*SPIN, "walk"] * 17]
    assert prediction.actions == [[*west, *south, *[*SPIN, "pull"] * 40]]
    assert prediction.states == ["grid:30 agent:0,5,south 0,0:red,square,1 0,5:red,square,3"]


def test_gscan_length_takes_a_second_command_from_where_the_first_left_it():
    state = "grid:12 agent:0,0,east 0,11:blue,circle,1 11,11:green,square,2"
    prediction = load("gscan-length").follow(state, ["walk to a circle", "walk to a square"])
    assert prediction.actions == [["walk"] * 11, ["turn right", *["walk"] * 11]]


def test_reascan_follows_a_clause_within_a_clause():
    model = load("reascan")
    said = "walk to the circle that is in the same row as a red square that is inside of a big box"
    prediction = model.follow(model.world.example_state, [said])
    assert prediction.actions == [["turn right", *["walk"] * 4]]
    assert prediction.confidence[0] > 0.9
    with pytest.raises(worldstep.InputError, match="80 words"):
        model.follow(model.world.example_state, ["walk " * 81])


def test_gscan_relations_follows_a_direction_that_it_never_saw():
    state = "grid:4 agent:0,0,east 1,2:red,circle,1 2,2:blue,square,2 3,2:red,circle,1"
    prediction = load("gscan-relations").follow(state, ["walk to a circle north of a square"])
    assert prediction.actions == [["walk", "walk", "turn right", "walk"]]


@pytest.mark.parametrize("name", ["gscan", "gscan-length", "reascan"])
def test_confidence_is_low_if_there_is_no_such_object(name):
    state = "grid:6 agent:0,2,east 1,5:green,square,1 4,3:yellow,circle,3"
    present, absent = (
        load(name).follow(state, [f"walk to a {colour} square"]).confidence[0]
        for colour in ("green", "yellow")
    )
    assert absent < 0.05 < 0.8 < present


def test_an_answer_does_not_depend_on_the_rest_of_its_batch():
    model = load("scene")
    short = Episode("a", "scene", model.world.example_state, ["the man in red leaves"])
    long = Episode("b", "scene", model.world.example_state, ["he moves left " * 30] * 7)
    alone, among = model.predict([short])[0], model.predict([long, short])[1]
    assert alone.states == among.states
    assert alone.confidence == pytest.approx(among.confidence, abs=2e-4)


def test_nonsense_is_doubted_and_its_words_are_named_once(caplog):
    model = load("alchemy")
    episode = Episode("0", "alchemy", model.world.example_state, ["frobnicate the zebra"])
    assert model.predict([episode] * 300)[0].confidence[0] < 0.5
    assert [r.message for r in caplog.records if r.name == "worldstep"] == [
        "The model does not know these words: frobnicate, zebra."
    ]


def test_only_a_model_on_disk_hides_a_shipped_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scene").mkdir()  # as in the JSON release of the data
    assert find_export("scene") == shipped_models()["scene"]
    (tmp_path / "scene/model/assets.extra").mkdir(parents=True)
    (tmp_path / "scene/model/assets.extra/worldstep.json").touch()
    assert find_export("scene") == "scene/model"


@pytest.mark.parametrize(
    ("name", "split", "file"),
    [
        ("gscan", "situational_1", "gscan/compositional/situational_1.jsonl.gz"),
        ("gscan-length", "target_lengths", "gscan/length/target_lengths.jsonl.gz"),
        *(
            (name, "dev", f"scone/rlong/{name}-dev.tsv")
            for name in ("alchemy", "scene", "tangrams")
        ),
    ],
)
@pytest.mark.slow
def test_the_published_scores_are_those_of_the_shipped_weights(shared, name, split, file):
    if split == "dev":
        splits = json.loads((RESULTS / "refusals.json").read_text())["worlds"][name]
    else:
        seed = json.loads((RESULTS / f"shipped/{name}.json").read_text())["seed"]
        splits = json.loads((RESULTS / f"compact/{name}.seed{seed}.json").read_text())["splits"]
    episodes = worldstep.read(shared / file)
    scores = worldstep.score(episodes, load(name).predict(episodes))
    for metric in ("acc_final", "acc_all") if split == "dev" else ("exact_match",):
        published = splits[split][metric]
        assert scores[metric] == pytest.approx(published, abs=0.6)  # one close call


@pytest.mark.slow
def test_greedy_decoding_never_looks_ahead(shared):
    model = worldstep.load("scene", greedy=True)
    episodes = worldstep.read(shared / "scone/rlong/scene-dev.tsv")
    cut = [Episode(e.id, e.world, e.state, e.instructions[:2]) for e in episodes]
    for follower, same in ((model, True), (load("scene"), False)):
        whole = [prediction.states[:2] for prediction in follower.predict(episodes)]
        assert (whole == [prediction.states for prediction in follower.predict(cut)]) == same


@pytest.mark.parametrize("name", ["gscan", "alchemy"])
def test_an_instruction_of_too_many_words_is_flagged_and_spares_its_batch(name):
    model = load(name)
    states, said = [model.world.example_state] * 2, [["a," * 15_000], ["mix it"]]
    outputs = model._export.signatures["follow"](
        state=tf.constant(states), instructions=tf.constant(said)
    )
    assert outputs["valid"].numpy().tolist() == [False, True]


@pytest.mark.parametrize("name", ["gscan", "scene"])
def test_odd_requests(name):
    model = load(name)
    state, signature = model.world.example_state, model._export.signatures["follow"]
    said = tf.constant([["", "?!"], [b"\xff", "left " * 500], ["walk", ""]])
    outputs = signature(state=tf.constant([state, state, "nonsense"]), instructions=said)
    assert outputs["valid"].numpy().tolist() == [True, True, False]
    assert outputs["states"][0, 0] == state
    assert 0 <= outputs["confidence"].numpy().min() <= outputs["confidence"].numpy().max() <= 1
    nothing = signature(state=tf.zeros([0], tf.string), instructions=tf.zeros([0, 2], tf.string))
    assert nothing["states"].shape == (0, 2)
    assert model.predict([Episode("0", name, state, [])])[0].states == []
