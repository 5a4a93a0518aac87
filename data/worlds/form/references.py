"""Checks a JSON Schema, and rewrites it as one tree with no references in it."""

import math
from typing import Any
from urllib.parse import unquote

from worldstep.data.errors import InputError, excerpt
from worldstep.data.worlds.form import forms

Node = dict[str, Any]

MAX_NODES = 50_000  # once references are followed, which can multiply them

NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
# Keywords that say something of a value, and hold no schema.
_PLAIN = (
    *("type", "enum", "const", "required", "title", "description", "pattern", "format"),
    *NUMERIC,
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
_TUPLE = "is a tuple; make it an object with a name for each part"
_BETWEEN_FIELDS = "which ties its fields to one another; remove it, and check that in your code"
_REFUSED = {
    "prefixItems": _TUPLE,
    **{
        keyword: f"uses {keyword!r}, {_BETWEEN_FIELDS}"
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas", "maxProperties")
    },
    **{
        keyword: f"uses {keyword!r}, which a tracker cannot obey; remove it"
        for keyword in ("if", "contains", "patternProperties", "$dynamicRef", "$recursiveRef")
    },
}

# A format becomes a pattern, which a graph can obey too. As in pydantic, a time needs no zone.
_DATE = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2})?"
_FORMATS = {
    "date": f"^{_DATE}$",
    "time": f"^{_TIME}$",
    "date-time": f"^{_DATE}[T ]{_TIME}$",
    "email": r"^[^@\s]+@[^@\s]+\.[^@\s.]+$",
    "uri": r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$",
    "uuid": "^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$",
}


def refusal(keys: tuple[str, ...], cause: str) -> InputError:
    subject = f"the field {excerpt(forms.path_of(keys))}" if keys else "the schema"
    return InputError(f"{subject} {cause}")


def inlined(document: Node) -> Node:
    """Returns the schema in the keywords of draft 2020-12. Nothing is ever fetched."""
    return _Inliner(document).inline(document, (), ("#",))


class _Inliner:
    def __init__(self, document: Node) -> None:
        import jsonschema

        self._document = document
        self._nodes = 0
        self._checked: set[str] = set()
        # Draft 4 spells exclusive bounds its own way. Draft 7 takes later drafts' tuples too.
        old = "draft-04" in str(document.get("$schema"))
        draft = jsonschema.Draft4Validator if old else jsonschema.Draft7Validator
        self._checker = draft(draft.META_SCHEMA)
        self._check(document, "#")

    def inline(self, node: Node | bool, keys: tuple[str, ...], open_refs: tuple[str, ...]) -> Node:
        if isinstance(node, bool):
            return {} if node else {"enum": []}
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise refusal((), f"has more than {MAX_NODES:,} parts, which is the limit")
        if len(keys) >= forms.MAX_DEPTH:
            raise refusal(keys, f"is nested more than {forms.MAX_DEPTH} levels deep")
        for keyword in _REFUSED:
            if keyword in node:
                raise refusal(keys, _REFUSED[keyword])
        if isinstance(node.get("items"), list):
            raise refusal(keys, _TUPLE)

        copy = _plain_keywords(node, keys)
        for keyword in ("items", "not"):
            if keyword in node:
                copy[keyword] = self.inline(node[keyword], keys, open_refs)
        for keyword in ("allOf", "anyOf", "oneOf"):
            if keyword in node:
                copy[keyword] = [self.inline(part, keys, open_refs) for part in node[keyword]]
        if "properties" in node:
            copy["properties"] = {
                key: self.inline(part, (*keys, key), open_refs)
                for key, part in node["properties"].items()
                if part is not False
            }
        if "$ref" in node:
            reference = str(node["$ref"])
            if reference in open_refs:
                raise refusal(keys, "is recursive, and a form has a fixed set of fields")
            target = self.inline(self._target(reference, keys), keys, (*open_refs, reference))
            copy.setdefault("allOf", []).insert(0, target)
        if pattern := _FORMATS.get(node.get("format", "")):
            copy.setdefault("allOf", []).append({"pattern": pattern})
        return copy

    def _target(self, reference: str, keys: tuple[str, ...]) -> Node | bool:
        if not reference.startswith("#/"):
            raise refusal(
                keys,
                f"refers to {excerpt(reference)}; copy that schema into $defs, and refer to it "
                'as "#/$defs/NAME"',
            )
        target: Any = self._document
        try:
            for step in unquote(reference).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            raise refusal(keys, f"refers to {excerpt(reference)}, which is not there") from None
        self._check(target, reference)
        return target  # type: ignore[no-any-return]

    def _check(self, node: Any, reference: str) -> None:
        from jsonschema.exceptions import best_match

        if reference not in self._checked and (
            error := best_match(self._checker.iter_errors(node))
        ):
            place = "/".join([reference, *map(str, error.absolute_path)])
            cause = (error.context or [error])[0].message  # the first lists the names of types
            raise InputError(f"not a valid JSON Schema at {place}: {cause[:200]}")
        self._checked.add(reference)


def _plain_keywords(node: Node, keys: tuple[str, ...]) -> Node:
    copy = {keyword: node[keyword] for keyword in _PLAIN if keyword in node}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(copy.get(exclusive), bool) and copy.pop(exclusive):
            copy[exclusive] = copy.pop(bound)
    for keyword in NUMERIC:
        if not abs(copy.get(keyword, 0)) < math.inf:
            raise refusal(keys, f"has a {keyword} that is not a finite number; remove it")
    if "pattern" in copy:
        import regex

        try:
            regex.compile(copy["pattern"])
        except regex.error as error:
            raise refusal(keys, f"has a pattern that is no regular expression ({error})") from None
    return copy
