import json

import pytest
from toy import write_lines

import worldstep
from worldstep import Episode, Prediction
from worldstep.components.evaluation.published import published_form_scores
from worldstep.components.evaluation.scoring import score_files
from worldstep.data.predictions.reader import Keys

GOLD = {"food": "Sri Lankan", "party": {"size": 2}, "extras": ["wine", "cake"]}


def scored(answer, gold=GOLD, **more):
    episode = Episode("e", "form", {}, ["say it"], [gold], **more)
    return worldstep.score([episode], [Prediction("e", [answer])], details=True)


@pytest.mark.parametrize(
    "answer",
    [
        GOLD,
        {"extras": ["Cake", "wine"], "party": {"size": "2"}, "food": "sri  lankan", "day": None},
        json.dumps(GOLD, indent=2),
        str(GOLD),
        f"<think>{{}}</think>Here is the form:\n```json\n{json.dumps(GOLD)}\n```\nAnything else?",
        f"The form is now {json.dumps(GOLD)}.",
    ],
)
def test_a_form_may_be_an_object_or_text_or_a_reply(answer):
    assert scored(answer)["acc_all"] == 100


@pytest.mark.parametrize("answer", ["", "No idea.", "[1]", 3, '{"a": 1} or {"a": 2}', '{"a": 1'])
def test_what_holds_no_one_form_is_unparsable_even_beside_an_empty_gold(answer):
    found = scored(answer, gold={})
    assert (found["acc_all"], found["unparsable"]) == (0, 1)


def test_a_forms_own_words_are_not_taken_for_ours():
    for gold in ({"error": "<think> the answer is 5"}, {"reply": "```x```"}):
        assert scored(gold, gold)["acc_all"] == scored(json.dumps(gold), gold)["acc_all"] == 100


def test_typographic_punctuation_does_not_count():
    assert scored({"at": "Ann\u2019s \u2013 north"}, {"at": "Ann's - north"})["acc_all"] == 100


def test_any_listed_spelling_is_right():
    listed = {"spellings": [{"date": ["March 2nd", "tomorrow"]}]}
    right, wrong = (
        scored({"date": x}, {"date": "March 2nd"}, **listed) for x in ("Tomorrow", "today")
    )
    assert (right["acc_all"], right["fields"]["date"]["f1"], wrong["acc_all"]) == (100, 100, 0)


def test_each_field_is_scored_over_the_labelled_turns(tmp_path):
    golds = [{"food": "thai"}, None, {"food": "thai", "area": "north"}, {"area": "north"}]
    guesses = [{"food": "thai"}, {"x": 1}, {"food": "thai", "area": "south"}, {"food": "thai"}]
    line = {"id": "e", "world": "form", "state": {}, "instructions": list("abcd"), "states": golds}
    episode = Episode(**line)
    prediction = Prediction("e", guesses, confidence=[0.9, 0.1, 0.5, 0.5])
    found = worldstep.score([episode], [prediction], details=True)
    assert (found["acc_all"], found["acc_slot"]) == pytest.approx((100 / 3, 50))
    assert found["fields"] == {
        "area": {"precision": 0, "recall": 0, "f1": 0, "support": 2},
        "food": {"precision": pytest.approx(200 / 3), "recall": 100, "f1": 80, "support": 2},
    }
    assert found["confusions"]["food"] == [{"gold": None, "predicted": "thai", "turns": 1}]
    third = pytest.approx(100 / 3)
    assert found["acc_by_coverage"] == [
        {"coverage": third, "accuracy": 100, "min_confidence": 0.9},
        {"coverage": 100, "accuracy": third, "min_confidence": 0.5},
    ]
    gold = write_lines(tmp_path / "gold.jsonl", [line])
    mine = write_lines(tmp_path / "mine.jsonl", [prediction.to_json()])
    assert score_files(str(gold), [str(mine)], None, None, Keys()).to_json(details=True) == found


def test_published_scores_need_the_benchmarks_fields_and_size():
    fields = {name: {"support": 1} for name in ("area", "food", "price range")}
    rows = published_form_scores({"count": 200, "fields": fields})
    assert rows[-1] == ("BERT-base (Lai et al., 2020)", "test", {"acc_all": 90.5})
    assert not published_form_scores({"count": 150, "fields": fields})
    assert not published_form_scores({"count": 200, "fields": fields | {"food": {"support": 0}}})
