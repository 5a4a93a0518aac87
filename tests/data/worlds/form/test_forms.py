import datetime
import enum

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worldstep.data.errors import InputError
from worldstep.data.worlds.form import forms


def test_dumps_keeps_text_types_and_order_and_drops_nulls():
    form = {"z": " Café  Noir", "n": 2.0, "s": "2", "gone": None, "a": {"b": None, "c": False}}
    text = '{"z": " Café  Noir", "n": 2.0, "s": "2", "a": {"c": false}}'
    assert forms.dumps(form) == text
    assert forms.dumps(forms.loads(text)) == text


def test_values_from_a_notebook_become_json():
    area = enum.Enum("Area", {"N": "north"})
    form = {"n": np.int64(2), "ok": np.True_, "area": area.N, "l": ("a",), "m": np.array([1])}
    assert forms.dumps(form) == '{"n": 2, "ok": true, "area": "north", "l": ["a"], "m": [1]}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("{'a': 1}", "not valid JSON"),
        ("[1]", "a form is a JSON object"),
        ('{"a": {"b": NaN}}', "'a.b' is NaN"),
        ('{"a": 1e999}', "'a' is NaN, infinite"),
        ('{"a": 9223372036854775808}', "too large"),
        ('{"a": ' + "9" * 9000 + "}", "'a' .* too large"),
        (r'{"a": ["\ud83d"]}', "'a' has half of a Unicode surrogate"),
        (r'{"\ud83d": 1}', "keys are text"),
        ('{"a": 1, "a": 2}', "'a' appears twice"),
        ('{"a":' * 17 + "1" + "}" * 17, "nested more than 16"),
        ('{"a":' + "[" * 30_000 + "]" * 30_000 + "}", "nested more than 16"),
        ('{"a": "' + "x" * 70_000 + '"}', "the limit is 65,536"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_text_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        forms.loads(text)


def test_bad_values_are_refused():
    circular = {}
    circular["a"] = circular
    for form in ({"a": datetime.date.min}, {1: 2}, {"a": 10**5000}, {"a": np.nan}, circular):
        with pytest.raises(InputError):
            forms.dumps(form)


def test_flatten_escapes_keys_and_leaves_out_what_is_unset():
    form = {"a.b": 0, "a": {"b": False, "c\\": {"d": ["x"]}}, "e": "", "f": [], "g": None, "h": {}}
    assert forms.flatten(form) == {r"a\.b": 0, "a.b": False, r"a.c\\.d": ["x"]}


_KEYS = st.text(".\\a\n", max_size=3)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(_KEYS, st.just(1) | st.dictionaries(_KEYS, st.just(2), min_size=1)))
def test_unflatten_undoes_flatten(form):
    assert forms.unflatten(forms.flatten(form)) == form


@pytest.mark.parametrize("values", [{"a": 1, "a.b.c": 2}, {"a.b": 2, "a": 1}])
def test_unflatten_loses_no_value(values):
    with pytest.raises(InputError, match="a value and an object"):
        forms.unflatten(values)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" Sri\u00a0 LANKAN\n", "srilankan"),
        ("Cafe\u0301 Straße", "caféstrasse"),
        ("\uff12", "2"),
        (2.0, "2"),
        (2.5, "2.5"),
        (True, "true"),
        (["b c", "A", 1], "1 a bc"),
        (None, ""),
    ],
)
def test_normalised(value, expected):
    assert forms.normalised(value) == expected


def test_comparable_ignores_order_but_not_content():
    same = forms.comparable({"a": ["x", "y"], "b": {"c": 2}})
    assert forms.comparable({"b": {"c": "2"}, "a": ["Y", "x"], "d": ""}) == same
    assert forms.comparable({"a": ["x y"], "b": {"c": 2}}) != same
    assert forms.comparable({"a": ["x", "y"], "b.c": 2}) != same


def test_differences():
    before = {"same": "Thai", "gone": 1, "n": {"flag": 1}}
    after = {"same": "thai", "n": {"flag": True}, "new": 0}
    assert forms.differences(before, after) == {"n.flag": True, "new": 0, "gone": None}
