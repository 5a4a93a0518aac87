"""Takes the answer out of a language model's reply to one turn."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

from worldstep.data.errors import InputError, excerpt
from worldstep.data.formats.fields import literal
from worldstep.data.predictions import answer_text
from worldstep.data.predictions.answers import LONGEST_CLEANED, READERS, clean_answer
from worldstep.data.worlds.base import BaseWorld, World
from worldstep.data.worlds.entries import comparable, entries_of

LONGEST_SEARCHED = 2**16  # characters that may hold a text state or a form, outside any reasoning
_LABELS_TRIED = 3  # A later one may be only prose, as in "the answer is right".
_ECHO = re.compile(r"<answer> ?(?:and|\.\.\.) ?</answer>", re.I)  # of the prompt
_TAG = re.compile(r"<(/?)answer>", re.I)
_LABEL = re.compile(r"(?<!; )\banswer[*_]{0,2}(?::| is:?)[*_]{0,2}", re.I)
_END = re.compile(r"(?:^|[\s,;])[*`]{0,2}(?:end|done|none)\W{0,4}$", re.I)
_FENCED = re.compile(r"```(?:[\w-]{0,12} *\n)?(.*?)```", re.S)
# "The state is" or "Here you go:" before an entry, and a line that is a sentence or a heading.
_LEAD_IN = re.compile(
    r"(?m)^([^:\n]{0,80}\b[Ss]tate(:| is( now)?)|[A-Z][^:;\n]{10,80}:) (?=\w[^:;,\n]*: )"
)
_PROSE = re.compile(r"(?m)^[A-Z](?:[^:\n]*[:.!?]|(?:[^\s;]+ ){4}[^;\n]*[.!?]) *$")
_NORMAL_ENDS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")


class Choice(NamedTuple):
    text: str
    cut_off: bool = False  # by the request's own limit, so that asking again would not help
    error: str | None = None  # why it is no answer, although asking again may give one


class Actions(NamedTuple):
    names: list[str]
    ends: bool  # whether the reply says that the turn is over


def read_choice(choice: dict[str, Any]) -> Choice:
    """Reads one of a chat completion's `choices`. Only one that finished normally is an answer."""
    message = choice["message"]
    # Inspect says `stop_reason`, and a file from which both were trimmed says nothing against it.
    reason = choice.get("finish_reason", choice.get("stop_reason", "stop"))
    text, refusal = _text_of(message.get("content")), _text_of(message.get("refusal"))
    reasoning = _text_of(message.get("reasoning_content") or message.get("reasoning"))
    if reason in ("length", "max_tokens"):
        return Choice(text or reasoning, cut_off=True)
    if refusal:
        return Choice(refusal, error="the model refused")
    if reason not in _NORMAL_ENDS:
        return Choice(text, error=f"the reply did not finish normally, but with {excerpt(reason)}")
    if text.strip():
        return Choice(text)
    hint = ", with text only in its reasoning field; check the server's reasoning parser"
    return Choice(reasoning, error="the reply is empty" + hint * bool(reasoning.strip()))


def _text_of(content: Any) -> str:
    """Returns a message's text, which may be absent or in parts, as valid Unicode."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    return str((content or "").encode(errors="replace").decode())


def extract_state(world: BaseWorld, reply: str, cut_off: bool = False) -> str | None:
    """Returns the state in its canonical spelling, or None."""
    if cut_off:  # Even a whole answer in it may be only a draft.
        return None
    answers, is_tagged = _marked(reply)
    if not isinstance(world, World):
        is_json = isinstance(literal(reply), dict)  # whose strings may look like labels or tags
        short = (text for text in answers if len(text) <= LONGEST_SEARCHED)
        answers = [reply] if is_json else [_state_in(text, is_tagged) for text in short]
    states = (_read(world, "states", answer) for answer in answers)
    return next((state for state in states if state is not None), None)


def extract_actions(world: BaseWorld, reply: str, cut_off: bool = False) -> Actions | None:
    for answer in () if cut_off else _marked(reply)[0]:
        # A world's own action may end in one of those words, so the answer is first read as it is.
        for text in (answer, _END.sub("", answer)):
            if (names := _read(world, "actions", text)) is not None:
                return Actions(names, ends=text != answer or not names)
    return None


def is_structured(text: str) -> bool:
    """Returns whether a text state is JSON or has entries, and so can be told from prose."""
    return bool(entries_of(text)) or not isinstance(literal(text), str)


def _state_in(text: str, is_tagged: bool) -> str | None:
    """Any text parses as a text state, so it is found by its shape. Of two, neither is chosen."""
    blocks, braced = _FENCED.findall(text), text[text.find("{") : text.rfind("}") + 1]
    if not (blocks or is_tagged):
        plain = answer_text.plain(text.replace("**", ""), "*$")
        plain = _PROSE.sub("", _LEAD_IN.sub("", plain))
        blocks = [braced] * is_structured(braced) or list(filter(entries_of, plain.split("\n\n")))
    if len(set(map(comparable, blocks))) > 1:
        return None
    return blocks[0] if blocks else text if is_tagged else _PROSE.sub("", text).strip() or text


def _marked(reply: str) -> tuple[list[Any], bool]:
    """Returns the last tagged text and True, or else those after labels, or the whole reply."""
    text = answer_text.decoded(reply[-LONGEST_CLEANED:]).replace("\r", "")
    text = _ECHO.sub("", answer_text.outside_reasoning(text))
    tags = list(_TAG.finditer(text))
    for opening, closing in reversed(list(pairwise(tags))):
        if not opening[1] and closing[1]:
            return [text[opening.end() : closing.start()].strip()], True
    marks = [tag for tag in tags if not tag[1]] or list(_LABEL.finditer(text))
    starts = [mark.end() for mark in marks[-_LABELS_TRIED:]] or [0]
    return [rest for start in reversed(starts) if (rest := text[start:].strip())], False


def _read(world: BaseWorld, kind: str, answer: str | None) -> Any:
    try:
        return READERS[kind](world, answer)
    except InputError:
        return clean_answer(world, kind, answer) if isinstance(world, World) else None
