"""Finds what each column holds, in a table with a row for each turn or for each message."""

import re
from typing import NamedTuple

from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.tables import plain_name

EXAMPLE = (
    "A valid table has a header such as `dialogue_id,turn,assistant,user,food`, and rows such as "
    "`c1,0,,Thai please,thai`"
)

_CONVERSATION = "conversation|dialogue|dialog|conv|dial|chat|session|thread|call|episode"
_NUMBER = "id|idx|index|number|num|no"
_WORDS = "utterance|utt|message|msg|text|transcript|response|reply|input|output|said|says|turn"
_EARLIER = "(previous|prev|last|prior) "
_STATE = "((belief|dialogue|dialog|gold) )?(state|form|slots)"

# The usual names of each column, in order of preference.
_NAMES = {
    "id": (f"({_CONVERSATION}) ?({_NUMBER})", "id", _CONVERSATION),
    "turn": (f"(turn|step|message|msg|utterance) ?({_NUMBER})", "turn|step|seq|sequence"),
    "time": ("time ?stamp|created at|sent at",),
    "split": ("(data )?split",),
    "role": ("role|speaker|sender|author|from",),
    "user": (f"(user|usr|customer|human|caller|client) ?({_WORDS})", "user|usr", "customer|human"),
    "text": ("utterance|instruction|message|text|content|transcript",),
    "assistant": (
        f"({_EARLIER})?(assistant|system|sys|agent|bot) ?({_WORDS})( before| after)?",
        f"({_EARLIER})?(assistant|system|sys|bot)( before| after)?",
        "agent|response|reply",
    ),
    "before": (f"({_EARLIER}|(initial|first|start|old) ){_STATE}|{_STATE} before",),
    "after": (f"(next|new) {_STATE}|{_STATE} after",),
    "final": (f"final {_STATE}",),
    "state": (_STATE,),
}
# Columns that describe the row, such as pandas' index, and are no field of the form.
_BOOKKEEPING = re.compile(
    rf"|unnamed \d+|index|row|id|(is )?last turn|({_CONVERSATION}|turn|message|user) ?({_NUMBER})"
)
_FIELD_PREFIX = "state."  # as pandas' `json_normalize` writes


class TurnColumns(NamedTuple):
    """Column numbers, from 0. None stands for a column that the table does not have."""

    words: int  # the user's or, if there is a `role`, the message's
    role: int | None
    assistant: int | None
    id: int | None
    turn: int | None
    time: int | None
    split: int | None
    before: int | None  # the whole state, in one cell
    after: int | None
    final: int | None
    fields: dict[str, int]  # by name
    unused: list[str]


def has_words(header: list[str]) -> bool:
    """Whether a header names a column for what the user said, and at least one other."""
    names = [name for name in map(plain_name, header) if name]
    return len(names) > 1 and any(_column(kind, names) is not None for kind in ("user", "text"))


def turn_columns(header: list[str], has_roles: set[int], has_states: set[int]) -> TurnColumns:
    """A form may have a field named `role` or `state`, so the cells have a say in those two.

    Args:
        header: The columns' names.
        has_roles: The columns in which a speaker's role appears.
        has_states: The columns in which JSON or `key: value` text appears.
    """
    columns = _assigned(header, has_roles, has_states)
    if all(re.fullmatch(_STATE, plain_name(name)) for name in columns.fields):
        return _assigned(header, has_roles, None)  # With no other field, `state` is the whole.
    return columns


def _assigned(header: list[str], has_roles: set[int], has_states: set[int] | None) -> TurnColumns:
    names = list(map(plain_name, header))
    among = {"role": has_roles, "state": has_states}
    at = {kind: _column(kind, names, among.get(kind)) for kind in _NAMES}
    if at["role"] is not None and at["text"] is not None:
        words, at["user"], at["assistant"] = at["text"], None, None
    else:
        at["role"] = None
        if at["user"] is not None and at["text"] is not None and " " not in names[at["user"]]:
            both = f"{excerpt(header[at['user']])} and {excerpt(header[at['text']])}"
            raise InputError(f"{both} may each hold the user's words; name those user_utterance")
        words = at["user"] if at["user"] is not None else at["text"] or 0
    at["text"] = None
    if (state := at["state"]) is not None:
        if state < words and at["after"] is None:  # as in `state,instruction,state`
            at["after"] = _column("state", names, set(range(words, len(names))))
        # It is the state after the turn, unless it stands before the words or another column is.
        is_before = at["before"] is None and (state < words or at["after"] is not None)
        at["before" if is_before else "after"], at["state"] = state, None

    others = [column for column in range(len(header)) if column not in {words, *at.values()}]
    prefixed = [column for column in others if header[column].startswith(_FIELD_PREFIX)]
    chosen = prefixed or [column for column in others if not _BOOKKEEPING.fullmatch(names[column])]
    if any(at[kind] is not None for kind in ("before", "after", "final")):
        chosen = []
    fields = {header[column].removeprefix(_FIELD_PREFIX): column for column in chosen}
    for column in (words, *chosen):
        if header.count(header[column]) > 1:
            raise InputError(f"two columns are named {excerpt(header[column])}")
    unused = [header[column] for column in others if column not in chosen and header[column]]
    found = {kind: at[kind] for kind in TurnColumns._fields[1:] if kind in at}
    return TurnColumns(words, fields=fields, unused=unused, **found)


def _column(kind: str, names: list[str], among: set[int] | None = None) -> int | None:
    for pattern in _NAMES[kind]:
        for column, name in enumerate(names):
            if re.fullmatch(pattern, name) and (among is None or column in among):
                return column
    return None
