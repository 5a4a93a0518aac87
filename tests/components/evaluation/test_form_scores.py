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


@pytest.mark.parametrize(
    ("text", "value", "right"),
    [
        ("19.90", 19.9, True),
        ("5.00", 5, True),
        ("Yes", True, True),
        ("0", False, True),
        ("no", True, False),
        ("yes", 1, False),
        ("1,000", 1, False),
        ("00501", 501, False),
        ("1.10", "1.1", False),
    ],
)
def test_a_tables_text_equals_the_number_or_boolean_that_it_spells(text, value, right):
    for one, other in ((text, value), (value, text)):
        found = scored({"a": one}, {"a": other})
        assert found["acc_all"] == found["fields"]["a"]["f1"] == 100 * right


def chat(name, form):
    said = [{"role": role, "content": "hi"} for role in ("user", "assistant", "user")]
    return {"id": name, "messages": said, "final_state": form}


CHATS = [chat(0, GOLD), chat(1, {"food": "thai"})]


@pytest.mark.parametrize(
    "answers",
    [
        [{"id": 1, "states": [None, {}]}, {"id": 0, "states": [{}, GOLD]}],
        [Prediction("1", [None, {}]), {"id": 0, "states": [{}, GOLD]}],
        [{"id": 0, "prediction": GOLD}, {"id": 1, "prediction": {}}],
        [{"id": 0, "prediction": json.dumps(GOLD)}, {"id": 1, "prediction": "{}"}],
        [{"id": 0, "pred": {"states": [None, GOLD]}}, {"id": 1, "pred": {"states": [{}, {}]}}],
    ],
)
def test_dicts_are_scored_as_the_lines_of_files_are(answers):
    found = worldstep.score(iter(CHATS), iter(answers))
    assert (found["acc_final"], found["acc_all"], found["warnings"]) == (50, 50, [])


@pytest.mark.parametrize(
    ("episodes", "answers", "cause"),
    [
        ([CHATS[0], {"text": "hi"}], [], r"episodes\[1\]: an example needs"),
        (CHATS, [[GOLD]], r"predictions\[0\]: a prediction must be an object"),
        (CHATS, [{"id": 0, "state": GOLD}], r"predictions\[0\]: a prediction needs 'states'"),
        (CHATS, [{"id": 0, "guests": 2}], r"predictions\[0\]: a prediction needs 'states'"),
        (CHATS, [{"id": 7, "states": []}], r"predictions\[0\]: no episode has the predicted id"),
        (CHATS[:1], [{"id": 0, "states": [None, GOLD], "mine": [{}, {}]}], "may be a copy"),
    ],
)
def test_a_dict_that_cannot_be_scored_is_named(episodes, answers, cause):
    with pytest.raises(worldstep.InputError, match=cause):
        worldstep.score(episodes, answers)


def test_a_lone_form_is_not_placed_among_several_labelled_turns():
    episode = {"instructions": ["a", "b"], "states": [GOLD, GOLD]}
    found = worldstep.score([episode], [{"id": 0, "prediction": GOLD}])
    assert (found["acc_final"], found["unparsable"]) == (0, 1)


@pytest.mark.parametrize("form", [{"actions": ["refund"]}, {"states": ["TX", "NM"]}])
def test_a_forms_field_may_be_named_as_an_answer_is(form):
    assert worldstep.score([chat(0, form)], [{"id": 0, "prediction": form}])["acc_all"] == 100


def test_a_spreadsheet_of_predictions(tmp_path):
    gold, table = write_lines(tmp_path / "gold", CHATS[1:]), tmp_path / "table"
    table.write_text("Chat ID;Predicted States\n1;[None, {'food': 'thai'}]\n")
    assert (
        score_files(str(gold), [str(table)], None, None, Keys()).first.metrics()["acc_all"] == 100
    )
    table.write_text("id,prediction,Prediction\n1,{},{}\n")
    with pytest.raises(worldstep.InputError, match="line 1: two columns are named 'prediction'"):
        score_files(str(gold), [str(table)], None, None, Keys())


def test_a_misspelt_label_is_not_passed_over_in_silence():
    chats = [CHATS[0], {"id": 1, "messages": CHATS[1]["messages"], "finalState": GOLD}]
    found = worldstep.score(chats, [{"id": name, "prediction": GOLD} for name in (0, 1)])
    assert found["warnings"] == ["1 episodes have no gold states."]
