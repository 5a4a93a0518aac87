import dataclasses
import datetime
import decimal
import enum
import json
import pickle
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, create_model

from worldstep.data.errors import InputError
from worldstep.data.worlds.form.schema import Schema


class Area(str, enum.Enum):
    """A part of town."""

    NORTH = "north"
    CENTRE = "city centre"


class Address(BaseModel):
    street: str
    floor: int | None = None


class Guest(BaseModel):
    name: str = Field(min_length=2, max_length=12, pattern=r"^[\p{L} ]+$")
    address: Address | None = None


class Booking(BaseModel):
    area: Area
    guest: Guest
    party_size: Annotated[int, Field(gt=0, le=12)] | Literal["dontcare"] | None = None
    budget: float | None = Field(None, ge=5, multiple_of=0.5, description="Pounds\n  a head")
    outside: bool = Field(False, title="A table outside")
    stars: Literal[3, 4, 5] | None = None
    kind: Literal["table"] = "table"
    diets: set[Literal["vegan", "halal", "nut-free"]] = Field(set(), max_length=2)
    dishes: list[str] | None = None
    day: datetime.date | None = None
    note: str | None = None


BOOKING = Schema.of(Booking)


def schema_of(**properties):
    return Schema.from_json_schema({"type": "object", "properties": properties})


def test_a_pydantic_class_gives_its_fields():
    assert [(f.path, f.kind, f.many, f.values, f.required) for f in BOOKING.fields] == [
        ("area", "enum", False, ("north", "city centre"), True),
        ("guest.name", "text", False, (), True),
        ("guest.address.street", "text", False, (), False),
        ("guest.address.floor", "integer", False, (), False),
        ("party_size", "integer", False, ("dontcare",), False),
        ("budget", "number", False, (), False),
        ("outside", "boolean", False, (), False),
        ("stars", "enum", False, (3, 4, 5), False),
        ("kind", "enum", False, ("table",), False),
        ("diets", "enum", True, ("vegan", "halal", "nut-free"), False),
        ("dishes", "text", True, (), False),
        ("day", "text", False, (), False),
        ("note", "text", False, (), False),
    ]
    assert {f.path: f.description for f in BOOKING.fields if f.description} == {
        "area": "A part of town.",
        "budget": "Pounds a head",
        "outside": "A table outside",
    }
    size, name = BOOKING.by_path["party_size"], BOOKING.by_path["guest.name"]
    assert (size.minimum, size.maximum, name.min_length, name.max_length) == (1, 12, 2, 12)
    assert BOOKING.by_path["diets"].max_items == 2
    assert BOOKING.to_json_schema() == Booking.model_json_schema()
    assert pickle.loads(pickle.dumps(BOOKING)) == Schema.of(BOOKING.to_json_schema())


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("area", ["north"], ["North", "", None, 1, ["north"]]),
        ("guest.name", ["Zoë Brontë"], ["Z", "R2", "Wolfeschlegelstein", 12]),
        ("party_size", [1, 12, 2.0, "dontcare"], [0, 13, 2.5, "2", True, 10**400]),
        ("budget", [5, 7.5], [4.5, 7.25, float("nan"), float("inf")]),
        ("outside", [True, False], [0, "true"]),
        ("diets", ["vegan"], ["meat", ["vegan"]]),
        ("day", ["2024-02-29"], ["2023-02-29", "Friday"]),
    ],
)
def test_accepts(path, good, bad):
    assert [item for item in good + bad if BOOKING.by_path[path].accepts(item)] == good


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"area": "south"}, """'area' must be one of "north", "city centre", and has 'south'"""),
        ({"party_size": "lots"}, r"'party_size' must be an integer \(at least 1, at most 12\) or"),
        ({"party_size": 13}, "'party_size' .*12"),
        ({"guest": {"name": "Z"}}, "'guest.name' has 'Z', .* minLength of 2"),
        ({"guest": "Zoë"}, "'guest' must be an object"),
        ({"note": {"a": 1}}, "'note' must be text, and has an object"),
        ({"note": ["a"]}, "'note' must be text"),
        ({"dishes": "soup"}, "'dishes' must be a list, each text"),
        ({"dishes": ["soup", None]}, "'dishes' .* has None"),
        ({"diets": ["vegan", "vegan"]}, "'diets' .* uniqueItems"),
        ({"diets": ["vegan", "halal", "nut-free"]}, "'diets' .* maxItems of 2"),
    ],
)
def test_check_names_the_field_and_the_cause(form, message):
    with pytest.raises(InputError, match=message):
        BOOKING.check(form)


def test_unset_fields_pass_and_other_keys_do_except_in_labels():
    form = {"area": "", "diets": [], "outside": None, "guest": {"nmae": [{"a": 1}]}}
    BOOKING.check(form)
    with pytest.raises(InputError, match=r"'guest\.nmae'; did you mean 'guest\.name'"):
        BOOKING.check(form, labels=True)


def test_a_field_of_an_optional_object_is_missing_only_once_that_is_set():
    assert BOOKING.missing({"guest": {"address": {}}}) == ["area", "guest.name"]
    form = {"area": "north", "guest": {"name": "Al", "address": {"floor": 0}}}
    assert BOOKING.missing(form) == ["guest.address.street"]


@pytest.mark.parametrize(
    ("key", "given", "expected"),
    [
        ("area", " City  CENTRE", "city centre"),
        ("party_size", " 2", 2),
        ("party_size", "2.0", 2),
        ("party_size", 2.0, 2),
        ("party_size", "Dont care", "dontcare"),
        ("budget", "7.5", 7.5),
        ("outside", "FALSE", False),
        ("outside", "yes", True),
        ("stars", "4", 4),
        ("stars", "4.0", 4),
        ("note", 12, "12"),
        ("diets", "Vegan; halal", ["vegan", "halal"]),
        ("dishes", "soup", ["soup"]),
        ("dishes", '["fish, chips", "tea"]', ["fish, chips", "tea"]),
    ],
)
def test_conformed(key, given, expected):
    form = BOOKING.conformed({"other": "2", key: given})
    assert json.dumps(form) == json.dumps({"other": "2", key: expected})


def test_conformed_does_not_guess():
    form = {"party_size": "1.000", "budget": "7,5", "dishes": "fish, chips", "note": " 007 "}
    assert BOOKING.conformed(form) == form
    assert BOOKING.conformed({"party_size": "1 2"}) == {"party_size": "1 2"}
    assert schema_of(a={"enum": ["mb", "MB"]}).conformed({"a": "Mb"}) == {"a": "Mb"}


@pytest.mark.parametrize(
    ("node", "kind", "many", "values"),
    [
        ({"type": ["string", "null"]}, "text", False, ()),
        ({"type": ["integer", "number"]}, "number", False, ()),
        ({"type": ["string", "null"], "enum": ["a", None, 1]}, "enum", False, ("a",)),
        ({"enum": [1, True, "1", 1.5]}, "enum", False, (1, True, "1", 1.5)),
        ({"oneOf": [{"const": "a"}, {"const": "b"}, {"type": "null"}]}, "enum", False, ("a", "b")),
        ({"anyOf": [{"type": "boolean"}, {"const": "any"}]}, "boolean", False, ("any",)),
        ({"allOf": [{"$ref": "#/definitions/a~1b"}], "enum": [2, 3]}, "enum", False, (2,)),
        (
            {"type": ["array", "null"], "items": {"$ref": "#/definitions/a~1b"}},
            "enum",
            True,
            (1, 2),
        ),
        ({"type": "array"}, "text", True, ()),
        ({"minimum": 0}, "number", False, ()),
        ({"description": "Anything"}, "text", False, ()),
    ],
)
def test_schemas_as_people_write_them(node, kind, many, values):
    [field] = Schema.of(
        {"properties": {"x": node}, "definitions": {"a/b": {"enum": [1, 2]}}}
    ).fields
    assert repr((field.kind, field.many, field.values)) == repr((kind, many, values))


def test_objects_that_extend_one_another():
    base = {"properties": {"a.b": {"type": "integer", "minimum": 1}}}
    more = {"properties": {"a.b": {"maximum": 3}, "c": True}, "required": ["a.b"]}
    first, second = Schema.of({"allOf": [base, more]}).fields
    assert (first.path, first.minimum, first.maximum, first.required) == (r"a\.b", 1, 3, True)
    assert second.path == "c"


def test_draft_4_bounds():
    node = {"type": "integer", "minimum": 0, "exclusiveMinimum": True}
    document = {"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"a": node}}
    [field] = Schema.of(document).fields
    assert (field.minimum, field.accepts(0), field.accepts(1)) == (1, False, True)


def test_money_is_a_multiple_of_a_cent():
    [price] = schema_of(price={"type": "number", "multipleOf": 0.01}).fields
    assert [price.accepts(item) for item in (19.99, 0.07, 20, 19.995)] == [True, True, True, False]


def test_other_python_types():
    @dataclasses.dataclass
    class Order:
        price: decimal.Decimal
        at: datetime.time

    price, at = Schema.of(Order).fields
    assert [price.accepts(item) for item in ("12.50", 12.5)] == [True, True]
    assert [at.accepts(item) for item in ("19:30", "7 pm")] == [True, False]


class Tree(BaseModel):
    child: "Tree | None" = None


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (list[Address], "'x' is a list of objects"),
        (list[list[int]] | None, "'x' is a list of lists"),
        (dict[str, int], "'x' is an object with no fixed fields"),
        (dict[str, Any] | None, "'x' is an object with no fixed fields"),
        (tuple[int, str], "'x' is a tuple"),
        (Tree, "'x.child' is recursive"),
        (Address | Guest, "'x' has several shapes"),
        (Address | str, "'x' has several shapes"),
        (list[int] | Literal["any"], "'x' is a list or 'any'"),
        (None, "'x' allows no value"),
    ],
)
def test_what_a_tracker_cannot_hold_is_refused_by_name(annotation, message):
    with pytest.raises(InputError, match=message):
        Schema.of(create_model("Form", x=(annotation, ...)))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"food": "thai"}, "has no fields; a JSON Schema looks like"),
        ({"properties": {}}, "no fixed fields"),
        ({"properties": {"x": {"$ref": "other.json#/a"}}}, "'x' refers to 'other.json#/a'; copy"),
        ({"properties": {"x": {"$ref": "#/$defs/A"}}}, "'x' refers to .* not there"),
        ({"properties": {"x": {"$ref": "#"}}}, "'x' is recursive"),
        ({"properties": {"x": {"items": [{}]}}}, "'x' is a tuple"),
        (
            {"properties": {"x": {"type": "str"}}},
            "#/properties/x/type: 'str' is not one of .*'string'",
        ),
        ({"properties": {"x": {"minimum": float("nan")}}}, "'x' has a minimum that is not"),
        ({"properties": {"x": "string"}}, "not a valid JSON Schema at #/properties/x"),
        ({"properties": {"x": {"$ref": "#/a"}}, "a": {"enum": 1}}, "valid JSON Schema at #/a/enum"),
        ({"properties": {"x": {"pattern": "("}}}, "'x' has a pattern"),
        ({"properties": {"x": {"enum": [[1]]}}}, "'x' has an object or a list"),
        ({"properties": {"x": {}}, "required": ["y"]}, "'y' is required, but"),
        ({"properties": {"x": {}}, "if": {}}, "uses 'if'"),
        ({"properties": {"x": str}}, "not JSON"),
        (Address(street="a"), "a schema is a JSON Schema, its path or a pydantic class"),
        (json.JSONDecoder, "pydantic cannot describe JSONDecoder"),
    ],
)
def test_bad_schemas(document, message):
    with pytest.raises(InputError, match=message):
        Schema.of(document)


def test_references_that_multiply_are_refused():
    parts = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    with pytest.raises(InputError, match="50,000 parts"):
        Schema.of({"properties": {"x": {"$ref": "#/$defs/0"}}, "$defs": parts | {"40": {}}})


def test_openai_wrappers():
    inner = Address.model_json_schema()
    for wrapped in (
        {"name": "a", "schema": inner, "strict": True},
        {"type": "json_schema", "json_schema": {"name": "a", "schema": inner}},
        {"type": "function", "function": {"name": "a", "parameters": inner}},
    ):
        assert Schema.of(wrapped).to_json_schema() == inner


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files(tmp_path, encoding):
    path = tmp_path / "form.json"
    document = {"description": "x" * 70_000, "properties": {"café": {"type": "string"}}}
    path.write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert Schema.of(path).to_json_schema() == document
    path.write_text('{\n"properties": {\n"a": {},\n}}', encoding)
    with pytest.raises(InputError, match=r"form\.json, line [34]: .* malformed"):
        Schema.of(path)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"properties": {"café": {}}}'.encode("latin-1"), "not UTF-8"),
        (b'{"properties": {"a": {}, "a": {}}}', "the key 'a' appears twice"),
        (b"[" * 10**5, "nested too deeply"),
        (b" " * 2**23, "at most 4,194,304 bytes"),
    ],
    ids=["latin-1", "repeated", "deep", "large"],
)
def test_bad_files(tmp_path, contents, message):
    (tmp_path / "form.json").write_bytes(contents)
    with pytest.raises(InputError, match=rf"form\.json: .*{message}"):
        Schema.of(tmp_path / "form.json")


def test_strict_schema_needs_every_key_and_allows_null():
    strict = BOOKING.strict_json_schema()
    is_valid = jsonschema.Draft202012Validator(strict).is_valid
    empty = dict.fromkeys(Booking.model_fields)
    full = {"party_size": "dontcare", "diets": ["vegan"], "guest": {"name": "Al", "address": None}}
    assert is_valid(empty) and is_valid(empty | full)
    for wrong in ({"area": "x"}, {"other": 1}, {"guest": {"name": "Al"}}, {"party_size": "x"}):
        assert not is_valid(empty | wrong)
    assert strict["properties"]["budget"] == {
        "anyOf": [{"type": "number"}, {"type": "null"}],
        "description": "Pounds a head; at least 5; a multiple of 0.5",
    }


def test_describe():
    assert Schema.of(Address).describe() == "street  text (required)\nfloor   an integer"
