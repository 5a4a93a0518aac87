"""Finds a form's fields in a JSON Schema, and writes the schema for structured output."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.fields import FormField, Item, Kind, is_item, violation
from worldstep.data.worlds.form.references import NUMERIC, Node, inlined, refusal

# One way to satisfy a schema's `anyOf`, `oneOf` and `type`: a JSON type, and the nodes that apply.
_Option = tuple[str, list[Node]]

_MAX_OPTIONS = 5_000
_WRAPPERS = ("json_schema", "function", "schema", "parameters", "input_schema")
_KINDS: dict[str, Kind] = {  # a union takes the first of its types here, which holds the most
    "string": "text",
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
}
# The type that a schema with no `type` is taken to mean.
_IMPLIED = {
    "object": ("properties", "required"),
    "array": ("items", "minItems", "maxItems"),
    "number": NUMERIC,
}
_EXAMPLE = '{"type": "object", "properties": {"food": {"type": "string"}}}'


def unwrapped(document: Any) -> Any:
    """Takes the schema out of a `response_format`, or out of a tool's definition."""
    while isinstance(document, dict) and not document.keys() & {"properties", "$ref", "allOf"}:
        inner = [document[key] for key in _WRAPPERS if isinstance(document.get(key), dict)]
        if not inner:
            break
        document = inner[0]
    return document


def fields_in(document: Any) -> tuple[FormField, ...]:
    """Raises `InputError`, naming the field, for whatever a tracker cannot hold."""
    structure = {"properties", "$ref", "allOf", "anyOf", "oneOf"}
    if not isinstance(document, dict) or not document.keys() & structure:
        raise refusal((), f"has no fields; a JSON Schema looks like {_EXAMPLE}")
    return tuple(_fields(inlined(document), (), None, None))


def strict(fields: Sequence[FormField]) -> Node:
    """Limits go in the descriptions, because servers differ in the keywords that they take."""
    tree = forms.unflatten({field.path: field for field in fields})
    return _strict_object(tree)


def _fields(
    node: Node, keys: tuple[str, ...], optional: tuple[str, ...] | None, listed: bool | None
) -> Iterator[FormField]:
    """`optional` is the nearest parent that is not required, and `listed` is in its `required`."""
    options = _options(node, keys)
    objects = [nodes for kind, nodes in options if kind == "object"]
    if keys and not objects:
        yield _field(node, options, keys, optional, bool(listed))
        return
    if len(options) > 1:
        raise refusal(keys, "has several shapes (anyOf or oneOf); make it one object")
    nodes = objects[0] if objects else []
    properties: dict[str, list[Node]] = {}
    for part in nodes:
        for key, value in part.get("properties", {}).items():
            properties.setdefault(key, []).append(value)
    if not properties:
        raise refusal(keys, 'is an object with no fixed fields; list them under "properties"')
    if _all(nodes, "not"):
        raise refusal(keys, "uses 'not' on an object, which a tracker cannot obey; remove it")
    required = set(itertools.chain(*_all(nodes, "required")))
    if undefined := sorted(required - properties.keys()):
        raise refusal((*keys, undefined[0]), 'is required, but is not under "properties"')
    if listed is False:
        optional = keys
    for key, parts in properties.items():
        whole = parts[0] if len(parts) == 1 else {"allOf": parts}
        yield from _fields(whole, (*keys, key), optional, key in required)


def _field(
    node: Node,
    options: list[_Option],
    keys: tuple[str, ...],
    optional: tuple[str, ...] | None,
    listed: bool,
) -> FormField:
    lists = [nodes for kind, nodes in options if kind == "array"]
    if len(lists) > 1:
        raise refusal(keys, "is one of several lists; make it one list, whose items are a union")
    item = {"allOf": _all(lists[0], "items")} if lists else node
    item_options = _options(item, keys) if lists else options
    for shape, plural in (("object", "objects"), ("array", "lists")):
        if any(kind == shape for kind, _ in item_options):
            raise refusal(
                keys,
                f"is a list of {plural}, which a tracker cannot hold; use a list of plain "
                "values, or a nested object for each entry",
            )
    item_rules = json.dumps(item)
    values = _literals(item_options, item_rules, keys)
    alone = [value for value in _literals(options, "{}", keys) if value not in values]
    if lists and alone and not any(kind == "string" for kind, _ in item_options):
        raise refusal(keys, f"is a list or {alone[0]!r}; make that one of the list's items")
    open_options = (o for kind in _KINDS for o in item_options if o[0] == kind)
    json_type, nodes = next(open_options, ("", []))
    if not json_type and not values:
        raise refusal(keys, "allows no value")
    list_nodes = lists[0] if lists else []
    return FormField(
        path=forms.path_of(keys),
        kind=_KINDS.get(json_type, "enum"),
        many=bool(lists),
        values=values,
        description=_description(node, options + item_options, keys[-1]),
        required=listed and optional is None,
        required_with=forms.path_of(optional) if listed and optional else None,
        min_items=max(_all(list_nodes, "minItems"), default=None),
        max_items=min(_all(list_nodes, "maxItems"), default=None),
        rules=json.dumps(node),
        item_rules=item_rules,
        **_limits(json_type, nodes),
    )


def _options(node: Node, keys: tuple[str, ...]) -> list[_Option]:
    """Lists a schema's options, but for null. One with `enum` or `const` has the type "literal"."""
    return [(kind, nodes) for nodes in _choices(node, keys) for kind in _types(nodes)]


def _choices(node: Node, keys: tuple[str, ...]) -> list[list[Node]]:
    factors = [_choices(part, keys) for part in node.get("allOf", [])]
    for keyword in ("anyOf", "oneOf"):
        if keyword in node:
            factors.append([nodes for part in node[keyword] for nodes in _choices(part, keys)])
    if math.prod(map(len, factors)) > _MAX_OPTIONS:
        raise refusal(keys, f"has more than {_MAX_OPTIONS:,} alternatives, which is the limit")
    return [[node, *itertools.chain(*chosen)] for chosen in itertools.product(*factors)]


def _types(nodes: list[Node]) -> list[str]:
    if _all(nodes, "enum") or _all(nodes, "const"):
        return ["literal"] if any(value is not None for value in _listed(nodes)) else []
    stated = [{kind} if isinstance(kind, str) else set(kind) for kind in _all(nodes, "type")]
    if not stated:
        implied = (kind for kind, words in _IMPLIED.items() if any(_all(nodes, w) for w in words))
        return [next(implied, "string")]
    common = set.intersection(*(s | {"integer"} if "number" in s else s for s in stated))
    return sorted(common - {"null"})


def _all(nodes: Iterable[Node], keyword: str) -> list[Any]:
    return [node[keyword] for node in nodes if keyword in node]


def _listed(nodes: list[Node]) -> list[Any]:
    return [*_all(nodes, "const"), *itertools.chain(*_all(nodes, "enum"))]


def _literals(options: list[_Option], rules: str, keys: tuple[str, ...]) -> tuple[Item, ...]:
    listed = [value for kind, nodes in options if kind == "literal" for value in _listed(nodes)]
    if any(isinstance(value, dict | list) for value in listed):
        raise refusal(keys, "has an object or a list among its values; use plain values")
    by_text = {json.dumps(value): value for value in listed if is_item(value)}  # 1 is not true
    return tuple(value for text, value in by_text.items() if not violation(rules, text))


def _limits(json_type: str, nodes: list[Node]) -> dict[str, Any]:
    if json_type == "string":
        return {
            "pattern": next(iter(_all(nodes, "pattern")), None),
            "min_length": max(_all(nodes, "minLength"), default=None),
            "max_length": min(_all(nodes, "maxLength"), default=None),
        }
    if json_type not in ("integer", "number"):
        return {}
    lows, highs, above, below, steps = (_all(nodes, keyword) for keyword in NUMERIC)
    if json_type == "integer":
        lows = [*map(math.ceil, lows), *(math.floor(bound) + 1 for bound in above)]
        highs = [*map(math.floor, highs), *(math.ceil(bound) - 1 for bound in below)]
    else:
        lows += [math.nextafter(bound, math.inf) for bound in above]
        highs += [math.nextafter(bound, -math.inf) for bound in below]
    return {
        "minimum": max(lows, default=None),
        "maximum": min(highs, default=None),
        "multiple_of": next(iter(steps), None),
    }


def _description(node: Node, options: list[_Option], key: str) -> str:
    """Prefers the field's own words to those of its type. pydantic makes titles from keys."""
    title = node.get("title", "")
    if forms.normalised(title.replace("_", "")) == forms.normalised(key.replace("_", "")):
        title = ""
    # The description beside a `const` is of that one value.
    shared = (part for _, nodes in options for part in nodes if "const" not in part)
    found = [node.get("description"), title, *_all(shared, "description")]
    return " ".join(next(filter(None, found), "").split())


def _strict_object(tree: dict[str, Any]) -> Node:
    return {
        "type": "object",
        "properties": {key: _strict_property(inner) for key, inner in tree.items()},
        "required": list(tree),
        "additionalProperties": False,
    }


def _strict_property(inner: FormField | dict[str, Any]) -> Node:
    null = {"type": "null"}
    if isinstance(inner, dict):
        return {"anyOf": [_strict_object(inner), null]}
    options: list[Node] = [{"type": name} for name, kind in _KINDS.items() if kind == inner.kind]
    for name, python_type in zip(_KINDS, (str, float, int, bool), strict=True):
        if values := [value for value in inner.values if type(value) is python_type]:
            options.append({"type": name, "enum": values})
    if inner.many:
        options = [{"type": "array", "items": {"anyOf": options} if options[1:] else options[0]}]
    words = "; ".join(filter(None, [inner.description, *inner.limits()]))
    return {"anyOf": [*options, null]} | ({"description": words} if words else {})
