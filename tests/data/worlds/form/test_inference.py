import gzip
import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldstep.data.errors import InputError
from worldstep.data.worlds.form.schema import Schema


def kinds(forms):
    return {field.path: field.kind for field in Schema.infer(forms).fields}


@pytest.mark.parametrize(
    ("values", "kind", "many", "literals"),
    [
        ([1, 2.0], "integer", False, ()),
        ([1, 2.5], "number", False, ()),
        ([True], "boolean", False, ()),
        (["1", "2"], "text", False, ()),
        ([1, "dontcare"], "integer", False, ("dontcare",)),
        ([1, "2"], "text", False, ()),
        ([1, "some", "many"], "text", False, ()),
        ([["a"], "b", [], None], "text", True, ()),
        (["low", "high"] * 50 + ["High"], "enum", False, ("low", "high", "High")),
        ([["a", "b"], ["c"]] * 50, "enum", True, ("a", "b", "c")),
    ],
)
def test_types_come_from_the_values(values, kind, many, literals):
    [field] = Schema.infer({"a": {"b.c": value}} for value in values).fields
    assert (field.path, field.kind, field.many, field.values) == (r"a.b\.c", kind, many, literals)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("a", ["low", "high"] * 10),  # too few to tell
        ("a", ["low"] * 500 + ["high"] * 500),  # each was said once, and then kept
        ("a", ["low", "high"] * 100 + ["mid", "top"]),  # new values still come
        ("a", ["low", None] * 200),
        ("a", list("abcdefghi") * 100),
        ("a", ["6 pm", "7 pm"] * 100),
        ("a", ["Oslo", "Lima"] * 100),
        ("guestName", ["ann", "bob"] * 100),
    ],
)
def test_text_is_preferred_when_in_doubt(key, values):
    assert kinds({key: value} for value in values) == {key: "text"}


_ITEMS = st.booleans() | st.integers(-2, 2) | st.sampled_from([0.5, 2.0, "a", "A", "2"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(_ITEMS | st.lists(_ITEMS, min_size=1, max_size=3), min_size=1, max_size=5))
def test_every_form_satisfies_the_schema(values):
    forms = [{"a": value} for value in values]
    schema = Schema.infer(forms)
    for form in forms:
        schema.check(form, labels=True)
        assert jsonschema.Draft202012Validator(schema.to_json_schema()).is_valid(form)


@pytest.mark.parametrize(
    ("forms", "message"),
    [
        ([{"a": {"b": [{"c": 1}]}}], "'a.b' is a list of objects"),
        ([{"a": [[1]]}], "'a' is a list of lists"),
        ([{"a": ["x", None]}], "'a' has a null or blank item"),
        ([{"a": {"b": 1}}, {"a": 1}], "'a' is an object in some forms"),
        ([{}, {"a": None}], "no schema to infer"),
        (({f"k{n}": 1} for n in range(10**9)), "more than 500 fields"),
    ],
)
def test_refusals(forms, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(forms)


def test_real_conversations(shared):
    with gzip.open(shared / "dialogues/woz/woz_train_en.json.gz") as file:
        turns = [turn for dialogue in json.load(file) for turn in dialogue["dialogue"]]
    woz = (
        dict(entry["slots"][0] for entry in turn["belief_state"] if entry["act"] == "inform")
        for turn in turns
    )
    assert kinds(woz) == {"food": "text", "area": "enum", "price range": "enum"}
    with gzip.open(shared / "dialogues/sim-m/train.jsonl.gz") as file:
        found = kinds(form for line in file for form in json.loads(line)["states"])
    assert found == dict.fromkeys(["time", "num_tickets", "movie", "date", "theatre_name"], "text")
