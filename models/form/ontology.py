"""A form's slots, and the values that each is known to take.

A field has one slot, and a list has a slot for each item that it has room for. Slots hold text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.utils.progress import log
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.forms import items_of
from worldstep.data.worlds.form.schema import FormField, Schema

MAX_SLOTS = 256
MAX_ITEMS = 24  # in a list

Turn = tuple[str, str]  # the assistant's words, and then the user's

_SPELLINGS = 3  # the most that training accepts for one value
_FEWEST_ITEMS, _SPARE_ITEMS = 6, 2
_KNOWN = 500  # values for each field, besides those that the schema lists
_FEWEST_CONVERSATIONS = 3  # A rarer value is likely to be one person's own, as a name is.
_COUNTED = 20_000  # The rarer half is forgotten when a field has more, to bound the memory.
_SPAN_WORDS = 10, 32  # the bounds of the longest span that can be copied
_WORD = re.compile(r"\w+|\S")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


class KnownValue(NamedTuple):
    text: str
    conversations: int  # of train, in which a label has it
    unspoken: int  # those of them in which nobody says it, as with "dontcare"


@dataclass(frozen=True)
class Ontology:
    schema: Schema
    values: dict[str, list[KnownValue]]  # by path, the commonest first
    room: dict[str, int]  # the slots of each field
    longest: int  # the most words in a copied value
    spellings: int  # the most that one label of train has
    inferred: bool = False  # Its schema then describes train, and is no rule for a caller.

    @cached_property
    def slots(self) -> list[FormField]:
        return [field for field in self.schema.fields for _ in range(self.room[field.path])]

    def spread(self, form: forms.Form) -> list[str]:
        """Returns the text of each slot. The items that a list has no room for are left out."""
        values, texts = forms.flatten(form), []
        for path, room in self.room.items():
            texts += [*map(forms.spelt, items_of(values.get(path))), *[""] * room][:room]
        return texts

    def value_of(self, field: FormField, texts: Sequence[str]) -> Any:
        """Returns what the slots of a field hold, in the schema's types, or None if nothing."""
        items = [_typed(field, text) for text in texts if text]
        return None if not items else items if field.many else items[0]

    def without_personal_values(self) -> "Ontology":
        """Keeps the values that many share. The head could write any other in a stranger's form."""
        values = {
            field.path: _shared(field, self.values[field.path]) for field in self.schema.fields
        }
        return replace(self, values=values)

    def to_json(self) -> dict[str, Any]:
        names = "values", "room", "longest", "spellings", "inferred"
        return {name: getattr(self, name) for name in names}

    @staticmethod
    def from_json(schema: Schema, document: Mapping[str, Any]) -> "Ontology":
        paths = [field.path for field in schema.fields]
        values = {path: [KnownValue(*row) for row in document["values"][path]] for path in paths}
        room = {path: document["room"][path] for path in paths}
        sizes = document["longest"], document["spellings"]
        return Ontology(schema, values, room, *sizes, document.get("inferred", False))


def spoken_name(field: FormField) -> str:
    """Returns "party size" for `party_size` or `partySize`."""
    return _WORD_BREAK.sub(" ", field.path)


def turns_of(episode: Episode) -> list[Turn]:
    assistant = episode.assistant or [""] * len(episode.instructions)
    return list(zip(assistant, episode.instructions, strict=True))


def items_in(state: str | None) -> dict[tuple[str, str], Any]:
    """Returns each item of a form, by its field's path and its normalised text."""
    values = forms.flatten(forms.loads(state or "{}"))
    return {(p, forms.normalised(item)): item for p, v in values.items() for item in items_of(v)}


def labelled_items(episode: Episode) -> dict[tuple[str, str], Any]:
    return {k: v for state in dict.fromkeys(episode.states) for k, v in items_in(state).items()}


def survey(schema: Schema, episodes: Iterable[Episode]) -> Ontology:
    """Counts the values in the labels of train."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    unspoken: Counter[tuple[str, str]] = Counter()
    spellings: dict[tuple[str, str], str] = {}
    items: Counter[str] = Counter()
    lengths: Counter[int] = Counter()
    most, repeating = 1, set[str]()
    for episode in episodes:
        most = max([most, *(len(texts) for turn in episode.spellings for texts in turn.values())])
        said = forms.normalised(" ".join([*episode.assistant, *episode.instructions]))
        found = labelled_items(episode)
        items |= Counter(path for path, _ in found)
        repeating |= _lists_with_repeats(episode)
        for (path, plain), item in found.items():
            counts[path][plain] += 1
            text = spellings.setdefault((path, plain), forms.spelt(item))
            unspoken[path, plain] += plain not in said
            lengths[len(_WORD.findall(text))] += plain in said
            if len(counts[path]) > _COUNTED:
                for rare, _ in counts[path].most_common()[_COUNTED // 2 :]:
                    del counts[path][rare], unspoken[path, rare], spellings[path, rare]

    for path in sorted(repeating):
        log.warning("Some labels of %r repeat an item. The tracker holds each item once.", path)

    def known(field: FormField) -> list[KnownValue]:
        path, counted = field.path, counts[field.path]
        listed = (True, False) if field.kind == "boolean" else field.values
        texts = {plain: spellings[path, plain] for plain, _ in counted.most_common(_KNOWN)}
        # Of an enum's values that differ only in case, the first is written.
        own = {forms.normalised(value): forms.spelt(value) for value in reversed(listed)}
        texts |= {plain: own[plain] for plain in map(forms.normalised, listed)}
        return [KnownValue(t, counted[p], unspoken[path, p]) for p, t in texts.items() if p]

    room = {field.path: _room(field, items[field.path]) for field in schema.fields}
    if (slots := sum(room.values())) > MAX_SLOTS:
        raise InputError(
            f"the form needs {slots:,} slots, one for each field and several for each list, and "
            f"the tracker has at most {MAX_SLOTS}. Give a schema with fewer fields"
        )
    longest = min(max(_SPAN_WORDS[0], max(+lengths, default=0) + 2), _SPAN_WORDS[1])
    values = {field.path: known(field) for field in schema.fields}
    return Ontology(schema, values, room, longest, min(most, _SPELLINGS))


def _shared(field: FormField, values: list[KnownValue]) -> list[KnownValue]:
    if field.kind in ("enum", "boolean"):
        return values
    listed = set(map(forms.spelt, field.values))
    common = [v for v in values if v.text in listed or v.conversations >= _FEWEST_CONVERSATIONS]
    out_of_reach = sum(v.unspoken for v in values) - sum(v.unspoken for v in common)
    if 2 * out_of_reach <= sum(value.conversations for value in values):
        return common
    # Only the few common values would train, so the head would learn to write those for everyone.
    log.warning(
        "The tracker cannot learn %r, since most of its values are not in their conversations. "
        "It copies words and never rewrites them, so label the field as it was said.",
        field.path,
    )
    return [value for value in values if value.text in listed]


def _lists_with_repeats(episode: Episode) -> set[str]:
    last = forms.flatten(forms.loads(next(filter(None, reversed(episode.states)), "{}")))
    lists = {path: [*map(forms.normalised, items_of(value))] for path, value in last.items()}
    return {path for path, items in lists.items() if len(set(items)) < len(items)}


def _room(field: FormField, seen: int) -> int:
    if not field.many:
        return 1
    room = min(max(_FEWEST_ITEMS, seen + _SPARE_ITEMS), MAX_ITEMS)
    return min(room, field.max_items or room)


def _typed(field: FormField, text: str) -> Any:
    for value in (True, False) if field.kind == "boolean" else field.values:
        if forms.spelt(value) == text:
            return value
    if field.kind in ("integer", "number"):
        if text in ("true", "false"):  # An inferred field may mix them with numbers.
            return text == "true"
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    return text
