import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import tensorflow as tf
from prepared import RECURSIVE, T5, fitted, untrained

import worldstep
from worldstep import Episode, InputError
from worldstep.data.records.tfrecord import serialize
from worldstep.models.saved.card import ModelCard, card_path
from worldstep.models.saved.export import export
from worldstep.models.saved.follower import _batches
from worldstep.models.training.config import TrainConfig

pytestmark = pytest.mark.slow  # Training and exporting the two models takes a minute.

GRID = "grid:6 agent:0,0,east 0,3:red,circle,1"
ROW = "1:0 2:1 3:2 4:3 5:4"

# Runs with worldstep, Keras's extensions and the pipeline's libraries all out of reach.
BARE_CLIENT = """
import json, sys
for name in ("worldstep", "keras_nlp", "keras_hub", "tfx", "apache_beam"):
    sys.modules[name] = None
import tensorflow as tf, tensorflow_text

for folder, state, said in json.loads(sys.argv[1]):
    model = tf.saved_model.load(folder)
    out = model.signatures["follow"](state=tf.constant([state]), instructions=tf.constant([[said]]))
    example = tf.train.Example()
    example.features.feature["state"].bytes_list.value.append(state.encode())
    example.features.feature["instructions"].bytes_list.value.append(said.encode())
    request = tf.constant([example.SerializeToString()])
    served = model.signatures["serving_default"](examples=request)
    texts = out["states"][0, 0], out["actions"][0, 0], served["answer"][0]
    print(json.dumps([text.numpy().decode() for text in texts]))
"""


def trained_export(config, dataset, folder):
    task = untrained(config, dataset)
    training = TrainConfig(steps=150, batch_size=16, learning_rate=0.01)
    fitted(task, dataset, training, folder)
    export(task, f"{folder}/model")
    card = ModelCard(
        "0", "test", "none", dataset, task.acts, task.words, input_limit=task.input_limit
    )
    card.save(f"{folder}/model")
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    models = {"gscan": RECURSIVE, "tangrams": T5}
    return {n: trained_export(c, n, tmp_path_factory.mktemp(n)) for n, c in models.items()}


@pytest.fixture(scope="module")
def followers(folders):
    return {name: worldstep.load(folder) for name, folder in folders.items()}


def call(follower, states, instructions):
    outputs = follower._export.signatures["follow"](
        state=tf.constant(states), instructions=tf.constant(instructions)
    )
    return {name: values.numpy().tolist() for name, values in outputs.items()}


def test_both_signatures_work_without_worldstep(folders, followers):
    asked = [("gscan", GRID, "walk to a circle"), ("tangrams", ROW, "remove the first figure")]
    jobs = json.dumps([[f"{folders[name]}/model", state, said] for name, state, said in asked])
    client = subprocess.run(
        [sys.executable, "-c", BARE_CLIENT, jobs], capture_output=True, text=True
    )
    assert client.returncode == 0, client.stderr
    grid, row = (followers[name].follow(state, [said]) for name, state, said in asked)
    actions, state = ",".join(grid.actions[0]), row.states[0] or "?"
    assert actions
    assert row.actions is None
    assert list(map(json.loads, client.stdout.splitlines())) == [
        [grid.states[0], actions, actions],
        [state, "", state],
    ]


def test_a_threshold_reaches_the_graph(folders):
    said = ["remove the first figure", "swap the first two"]
    refused = worldstep.load(folders["tangrams"], min_confidence=1).follow(ROW, said)
    assert (refused.states, refused.abstained) == ([ROW] * 2, [True] * 2)
    assert all("below 1." in reason for reason in refused.reasons)


def test_predicted_actions_lead_to_the_predicted_states(followers, tmp_path):
    said = ["walk to a circle", "push a circle hesitantly"]
    prediction = followers["gscan"].follow(GRID, said)
    episode = Episode("0", "gscan", GRID, said, actions=prediction.actions)
    (tmp_path / "played.jsonl").write_text(json.dumps(episode.to_json()))
    assert worldstep.read(tmp_path / "played.jsonl")[0].states == prediction.states
    assert all(0 <= confidence <= 1 for confidence in prediction.confidence)


@pytest.mark.parametrize(
    ("name", "good", "other", "said"),
    [
        ("gscan", GRID, "grid:9 agent:8,8,north 1,1:blue,square,4", "walk to a circle"),
        ("tangrams", ROW, "", "remove the first figure"),
    ],
)
def test_rows_are_independent_and_bad_ones_are_flagged(followers, name, good, other, said):
    rows = [[said, said, said], [said, "", ""], ["", said, " "], [said, b"\xff\xfe", "?!"]]
    mixed = call(followers[name], [other, "nonsense", good, good], rows)
    alone = call(followers[name], [good], [[said]])
    assert mixed["valid"] == [True, False, True, True]
    assert (mixed["states"][1], mixed["confidence"][1]) == ([b"?"] * 3, [0, 0, 0])
    assert mixed["states"][2] == [good.encode(), *alone["states"][0] * 2]
    assert mixed["actions"][2] == [b"", alone["actions"][0][0], b""]
    assert mixed["confidence"][2] == pytest.approx([1, alone["confidence"][0][0], 1], rel=1e-3)


@pytest.mark.parametrize(("name", "state"), [("gscan", GRID), ("tangrams", ROW)])
def test_empty_requests(followers, name, state):
    follower = followers[name]
    assert call(follower, [state], [[""]])["states"] == [[state.encode()]]
    assert call(follower, [state], tf.zeros([1, 0], tf.string))["states"] == [[]]
    assert call(follower, tf.zeros([0], tf.string), tf.zeros([0, 2], tf.string))["valid"] == []


def test_serving_default_answers_the_last_instruction_of_each_example(followers):
    follower, said = followers["tangrams"], ["remove the first figure", "remove the last one"]
    examples = [serialize({"state": [ROW], "instructions": said[:count]}) for count in (2, 1)]
    served = follower._export.signatures["serving_default"](examples=tf.constant(examples))
    followed = call(follower, [ROW], [said])
    assert served["answer"].numpy().tolist() == followed["states"][0][::-1]
    assert served["confidence"].numpy() == pytest.approx(followed["confidence"][0][::-1], rel=1e-3)


@pytest.mark.parametrize(("name", "state"), [("gscan", GRID), ("tangrams", ROW)])
def test_a_row_over_a_limit_is_flagged_and_spares_its_batch(followers, name, state):
    rows = [["a," * 15_000], ["a"] * 10_001, ["walk"], ["walk"]]
    padded = [row + [""] * (10_001 - len(row)) for row in rows]
    found = call(followers[name], [state, state, state + " 1:0" * 50_000, state], padded)
    alone = call(followers[name], [state], [["walk"]])
    assert found["valid"] == [False, False, False, True]
    assert found["states"] == [[b"?"] * 10_001] * 3 + [alone["states"][0] * 10_001]


@pytest.mark.parametrize(("states", "rows"), [(1, 2), (2, 1), (0, 1)])
def test_unequal_batch_sizes_are_an_invalid_argument(followers, states, rows):
    with pytest.raises(tf.errors.InvalidArgumentError, match="the same number of rows"):
        call(followers["gscan"], tf.fill([states], GRID), [["walk"]] * rows)


def test_an_example_needs_exactly_one_state(followers):
    # Joined, the two halves would be a state. Tangrams' empty state is written as no text.
    states = [[ROW[:8], ROW[8:]], [ROW], [""]]
    examples = [serialize({"instructions": ["swap"]})]
    examples += [serialize({"state": each, "instructions": [" "]}) for each in states]
    examples += [b"", serialize({"state": [ROW]})]
    signature = followers["tangrams"]._export.signatures["serving_default"]
    served = signature(examples=tf.constant(examples))
    assert served["valid"].numpy().tolist() == [False, False, True, True, False, True]
    assert served["answer"].numpy().tolist() == [b"?", b"?", ROW.encode(), b"", b"?", ROW.encode()]
    assert signature(examples=tf.zeros([0], tf.string))["valid"].shape == (0,)


@pytest.mark.parametrize(
    ("state", "said", "cause"),
    [
        (None, ["walk"], "a state must be text, not None"),
        (GRID, None, "instructions must be a list"),
        (GRID, [], "instructions must be a list"),
        (GRID, ["walk", 7], "instruction 2 must be text, not 7"),
        (GRID, ["walk \ud83d"], "instruction 1 is not valid Unicode"),
        (GRID, ["a," * 15_000], "has 15,000 words, and the limit is 2,000"),
        (GRID, ["walk"] * 10_001, "has 10,001 turns, and the limit is 10,000"),
    ],
    ids=range(7),
)
def test_follow_names_the_cause_of_a_refusal(followers, state, said, cause):
    with pytest.raises(InputError, match=cause):
        followers["gscan"].follow(state, said)


@pytest.mark.parametrize("before", [0, 3, 7])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (None, "unreadable"),
        (Episode("x", "gscan", GRID, ["walk"]), "'x': this is a gscan episode"),
        (Episode("x", "tangrams", "1:9", ["swap"]), "'x': bad tangrams state '1:9'"),
        (Episode("x", "tangrams", "1:0\xa02:1", ["swap"]), "'x': .* only with plain spaces"),
        (Episode("x", "tangrams", "\ud83d", ["swap"]), "'x': the state is not valid Unicode"),
        (Episode("x", "tangrams", ROW, [None]), "'x': instruction 1 must be text"),
        (Episode("x", "tangrams", ROW, ["a," * 2001]), "'x': an instruction has 2,001 words"),
        (Episode("x", "tangrams", ROW, ["a," * 1400] * 3), "'x': .* more than the 4,096 tokens"),
    ],
)
def test_every_episode_before_a_bad_one_is_answered(followers, monkeypatch, before, bad, cause):
    follower = followers["tangrams"]
    monkeypatch.setattr(follower, "_card", replace(follower._card, batch_size=2))

    def episodes():
        yield from (Episode(str(number), "tangrams", ROW, ["swap"]) for number in range(before))
        if bad is None:
            raise InputError("unreadable")
        yield bad
        yield from [Episode("later", "tangrams", ROW, ["swap"])] * 7

    stream = follower.stream(episodes())
    assert [next(stream).id for _ in range(before)] == list(map(str, range(before)))
    with pytest.raises(InputError, match=cause):
        next(stream)


def test_batches_are_sized_by_words_not_spaces():
    def sizes(text):
        episodes = [Episode("0", "tangrams", ROW, [text])] * 9
        return list(map(len, _batches(episodes, worldstep.get_world("tangrams"), 512)))

    assert sizes("a") == [9]
    assert sizes("a," * 1960) == [5, 4]  # With the state, each costs 2000**2 of 2e7.


def test_bad_requests_from_python(followers, caplog):
    follower = followers["gscan"]
    with pytest.raises(InputError, match="bad gscan state"):
        follower.follow(ROW, ["walk"])
    with pytest.raises(InputError, match="a list"):
        follower.follow(GRID, "walk")
    with pytest.raises(InputError, match="episode 'x': this is a tangrams episode"):
        follower.predict([Episode("x", "tangrams", ROW, ["swap"])])
    follower.follow(GRID, ["walk to a mauve circle"])
    assert "does not know these words: mauve" in caplog.text


def test_models_that_do_not_load(folders, tmp_path):
    with pytest.raises(InputError, match="no such model"):
        worldstep.load(tmp_path / "absent")
    with pytest.raises(InputError, match="not a run's folder"):
        worldstep.load(tmp_path)
    copy = shutil.copytree(folders["gscan"] / "model", tmp_path / "copy")
    (copy / "saved_model.pb").write_bytes(b"cut")
    with pytest.raises(InputError, match="does not load"):
        worldstep.load(copy)
    with open(card_path(copy), "w") as card:
        json.dump({"format_version": 99}, card)
    with pytest.raises(InputError, match=r"format version 99.*upgrade worldstep"):
        worldstep.load(copy)


def test_the_warm_up_requests_are_ones_that_the_model_answers(folders):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    folder = folders["gscan"] / "model"
    saved, asked = tf.saved_model.load(str(folder)), []
    for record in tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests")):
        request = logs.PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: tf.constant(tf.make_ndarray(x)) for name, x in request.inputs.items()}
        asked.append(request.model_spec.signature_name)
        assert saved.signatures[asked[-1]](**inputs)["valid"].numpy().tolist() == [True]
    assert sorted(asked) == sorted(saved.signatures)
