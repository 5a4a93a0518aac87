"""Finds what each column holds, in a table with a row for each turn or for each message."""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.tables import plain_name

EXAMPLE = (
    "A valid table has a header such as `dialogue_id,turn,assistant,user,food`, and rows such as "
    "`c1,0,,Thai please,thai`"
)

TURN_NUMBER = re.compile(r"(?:[a-z]+[-_ ]?)?(-?\d+(?:\.\d+)?(?:e\+\d{1,3})?)", re.I)  # 3.0, turn_3

_DIALOGUE = "conversation|dialogue|dialog|conv|dial|chat"
_CONVERSATION = f"{_DIALOGUE}|session|thread|call|episode"
_SPEAKER = "role|speaker|sender|author|from"
_NUMBER = "id|idx|index|number|num|no"
_WORDS = "utterance|utt|message|msg|text|transcript|response|reply|input|output|said|says|turn"
_EARLIER = "(previous|prev|last|prior) "
_STATE = "((belief|dialogue|dialog|gold) )?(state|form|slots)"
_MESSAGE_ID = f"(message|msg|utterance) ?({_NUMBER})"

# The usual names of each column, in order of preference.
_NAMES = {
    "id": (f"({_DIALOGUE}) ?({_NUMBER})", f"({_CONVERSATION}) ?({_NUMBER})", "id", _CONVERSATION),
    "turn": (f"(turn|step) ?({_NUMBER})", "turn", _MESSAGE_ID, "step|seq|sequence"),
    "time": ("time ?stamp|created at|sent at",),
    "split": ("(data )?split",),
    "role": (f"({_SPEAKER})( type| role)?",),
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
# A form may have fields of these names too, so they count only where no usual name is found.
_TICKET = (f"(ticket|case) ?({_NUMBER})", "ticket")
_BODY = ("(message|comment) ?(text|body|content)", "body|comment")
_WHO = re.compile(f"({_SPEAKER})( type| role| name| id| email)?|direction")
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
    unused: dict[str, int]


class Contents(NamedTuple):
    """The columns in whose first cells each kind of value appears."""

    roles: set[int]  # the user's role
    states: set[int]  # JSON or `key: value` text
    words: set[int]  # anything but a turn's number


def has_words(header: list[str]) -> bool:
    """Whether a header names a column for what the user said, and at least one other."""
    names = [name for name in map(plain_name, header) if name]

    def has(patterns: Sequence[str]) -> bool:
        return _column(patterns, names) is not None

    has_messages = has(_NAMES["role"]) and has(_BODY)
    return len(names) > 1 and (has(_NAMES["user"]) or has(_NAMES["text"]) or has_messages)


def turn_columns(header: list[str], contents: Contents, ignored: int | None = None) -> TurnColumns:
    """A form may have a field named `role` or `state`, so the cells have a say in those."""
    names = ["" if column == ignored else plain_name(name) for column, name in enumerate(header)]
    columns = _assigned(header, names, contents)
    if all(re.fullmatch(_STATE, plain_name(name)) for name in columns.fields):
        # With no other field, `state` is the whole.
        return _assigned(header, names, contents._replace(states=set(range(len(header)))))
    return columns


def _assigned(header: list[str], names: list[str], contents: Contents) -> TurnColumns:
    everywhere = set(range(len(header)))
    opaque_ids = {column for column in contents.words if re.fullmatch(_MESSAGE_ID, names[column])}
    among = {"role": contents.roles, "state": contents.states, "turn": everywhere - opaque_ids}
    at = {kind: _column(patterns, names, among.get(kind)) for kind, patterns in _NAMES.items()}
    user, text = at.pop("user"), at.pop("text")
    if user is None and text is None:
        text = _column(_BODY, names)
    if at["role"] is not None and text is not None:
        words, at["assistant"] = text, None
    elif user is not None and text is not None and " " not in names[user]:
        both = f"{excerpt(header[user])} and {excerpt(header[text])}"
        raise InputError(f"{both} may each hold the user's words; name those user_utterance")
    else:
        words, at["role"] = (text or 0) if user is None else user, None
    if at["id"] is None:
        at["id"] = _column(_TICKET, names, range(words))
    if (state := at.pop("state")) is not None:
        if state < words and at["after"] is None:  # as in `state,instruction,state`
            at["after"] = _column(_NAMES["state"], names, range(words, len(names)))
        # It is the state after the turn, unless it stands before the words or another column is.
        is_before = at["before"] is None and (state < words or at["after"] is not None)
        at["before" if is_before else "after"] = state

    others = sorted(everywhere - {words, *at.values()})
    speakers = [column for column in others if _names_a_speaker(names[column], column < words)]
    if speakers and user is None and at["role"] is None and at["assistant"] is None:
        raise InputError(
            f"no message's role is `user` in {excerpt(header[speakers[0]])}; name that column "
            "role and write user or assistant in it or, if it is a field, name "
            f"{excerpt(header[words])} user_utterance"
        )
    of_the_row = [] if at["role"] is None else [column for column in speakers if column < words]
    has_whole = any(at[kind] is not None for kind in ("before", "after", "final"))
    fields = [] if has_whole else _fields(header, names, sorted({*others} - {*of_the_row}))
    for column in (words, *fields):
        if header.count(header[column]) > 1:
            raise InputError(f"two columns are named {excerpt(header[column])}")
    unread = (column for column in others if column not in fields)
    return TurnColumns(
        words,
        fields={header[column].removeprefix(_FIELD_PREFIX): column for column in fields},
        # A first column without a name is pandas' index.
        unused={header[c] or f"column {c + 1}": c for c in unread if header[c] or c},
        **at,
    )


def _names_a_speaker(name: str, before_words: bool) -> bool:
    """After the words, `author` or `from` is more likely a field."""
    return name in ("role", "speaker", "sender") or (before_words and bool(_WHO.fullmatch(name)))


def _fields(header: list[str], names: list[str], columns: list[int]) -> list[int]:
    prefixed = [column for column in columns if header[column].startswith(_FIELD_PREFIX)]
    return prefixed or [column for column in columns if not _BOOKKEEPING.fullmatch(names[column])]


def _column(
    patterns: Sequence[str], names: list[str], among: Container[int] | None = None
) -> int | None:
    for pattern in patterns:
        for column, name in enumerate(names):
            if re.fullmatch(pattern, name) and (among is None or column in among):
                return column
    return None
