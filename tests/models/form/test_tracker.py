"""A tracker that the command line trained, on the chats of orders.py."""

import json
import subprocess
import sys

import jsonschema
import pytest
from command import cli
from orders import SCHEMA

import worldstep
from worldstep.models.form.updates import Request

pytestmark = pytest.mark.slow

TURNS = [
    ("Fine. How many?", "12 cups"),
    ("Fine. Shall it be large?", "yes"),
    ("Fine.", "add honey"),
    ("Fine.", "lovely weather"),
    ("Fine. Who is it for?", "for Gunde Rökil, thanks"),
    ("Fine.", "add milk"),
    ("Fine.", "make it small"),
    ("Fine.", "with ice"),
]
FINAL = {
    "cups": 12,
    "size": "small",
    "extras": ["honey", "milk"],
    "customer": {"name": "Gunde Rökil"},
    "iced": True,
}


@pytest.fixture(scope="module")
def tracker(tracker_export):
    return worldstep.load(tracker_export)


def test_a_run_takes_a_chat_log_to_a_report_and_a_model(orders):
    folder, result = orders
    run = folder / "runs" / "form"
    metrics = json.loads((run / "metrics.json").read_text())
    score = metrics["splits"]["dev"]["acc_all"]
    assert score > 85
    assert metrics["curve"]["dev"][-1]["exact"] == pytest.approx(score, abs=2)
    assert "joint goal accuracy" in result.stderr
    assert json.loads((run / "schema.json").read_text()) == SCHEMA
    assert "customer.name" in (run / "report.html").read_text()
    assert not [path for path in (run / "checkpoints").rglob("*") if path.is_file()]


def test_every_kind_of_field_is_filled_in_with_its_evidence(tracker):
    session = tracker.session()
    assert session.missing == ["size", "cups"]
    updates = [session.say(user, assistant) for assistant, user in TURNS]
    assert session.state == FINAL
    assert [update.missing for update in updates[:2]] == [["size"], []]
    assert updates[3].changes == []
    evidence = [updates[turn].changes[0]["evidence"] for turn in (0, 1, 4)]
    assert [list(each.values()) for each in evidence] == [
        [0, "user", 0, 2],
        [1, "assistant", 18, 23],
        [4, "user", 4, 15],
    ]


def test_a_turn_at_a_time_gives_what_the_whole_conversation_gives(tracker):
    turns = TURNS * 4  # more words than the memory holds
    session, sizes, changes = tracker.session(), [], []
    for assistant, user in turns:
        changes += (update := session.say(user, assistant)).changes
        sizes.append(len(update.memory))
    whole, _ = tracker.track([Request(turns), Request(turns[:3])])
    assert (whole.state, whole.confidence) == (
        update.state,
        pytest.approx(update.confidence, abs=2e-3),
    )
    assert [x | {"confidence": 0} for x in whole.changes] == [
        x | {"confidence": 0} for x in changes
    ]
    assert max(sizes) < 1.05 * min(sizes)


def test_the_callers_values_stay_until_a_turn_changes_them(tracker):
    first = {"table": {"floor": 2}, "size": "small", "customer": {"name": "Ève", "vip": True}}
    session = tracker.session(first)
    assert session.say("3 cups", "How many?").state == first | {"cups": 3}
    session.state["cups"] = 30
    assert session.say("lovely weather", "Fine.").state == first | {"cups": 30}
    assert session.say("make it large", "Fine.").state == first | {"cups": 30, "size": "large"}


def test_odd_turns_give_forms_that_keep_to_the_schema(tracker):
    said = ["900 cups", "0 cups", "2.5 cups", "", "\x00", "😀" * 50, "x" * 5000, "add milk " * 400]
    prediction = tracker.follow({}, said, ["How many?"] * len(said))
    for form in prediction.states:
        jsonschema.validate(form, SCHEMA | {"required": []})
    assert prediction.states[-1]["extras"] == ["milk"]


def test_a_bad_request_harms_no_other(tracker):
    [first] = tracker.track([Request(TURNS[:1])])
    damaged = first.memory[:-9] + "AAAAAAAAA"
    *errors, good = tracker.track(
        [
            Request(TURNS[1:2], first.state, damaged),
            Request(TURNS[1:2], first.state, "nonsense"),
            Request(TURNS[1:2], {"cups": "a few"}),
            Request([("", "x" * 100_001)]),
            Request(TURNS[1:2], first.state, first.memory),
        ]
    )
    causes = ["'memory'", "'memory'", "'cups'", "100,001 characters"]
    assert all(cause in str(error) for cause, error in zip(causes, errors, strict=True))
    assert good.state == {"cups": 12, "size": "large"}


def test_a_change_below_the_minimum_confidence_is_not_made(tracker_export):
    prediction = worldstep.load(tracker_export, min_confidence=1).follow(
        {}, ["for Gunde, thanks"], ["Fine. Who is it for?"]
    )
    assert (prediction.states, prediction.abstained) == ([{}], [True])
    assert "customer.name" in prediction.reasons[0]


def test_the_saved_model_runs_without_worldstep(tracker_export):
    script = f"""
import json, sys, tensorflow as tf, tensorflow_text
model = tf.saved_model.load({tracker_export!r})
fields = model.signatures["fields"]()["fields"].numpy()
last = {{"form": tf.fill([1, len(fields)], ""), "memory": tf.constant([""])}}
for assistant, user in {TURNS[:3]!r}:
    said = {{"assistant": tf.constant([assistant]), "user": tf.constant([user])}}
    last = model.signatures["track"](**said, form=last["form"], memory=last["memory"])
assert "worldstep" not in sys.modules
print(json.dumps({{k.decode(): v.decode() for k, v in zip(fields, last["form"][0].numpy()) if v}}))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert json.loads(printed) == {"size": "large", "cups": "12", "extras": "honey"}


def test_follow_shows_the_form_after_each_turn(tracker_export):
    """Undoing an answer leaves its question standing."""
    typed = "assistant: How many?\n7 cups\nassistant: Fine. Shall it be large?\nwith ice\nundo\nyes"
    result = cli("follow", tracker_export, "--state", '{"iced": false}', typed=typed)
    last = result.stdout.strip().split("\n\n")[-1].split()
    assert last[:4] == ["size", '"large"', "changed,", "confidence"]
    assert last[5:9] == ["cups", "7", "iced", "false"]
