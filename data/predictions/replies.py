"""Takes the answer out of a language model's reply to one turn."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

from worldstep.data.errors import InputError, excerpt
from worldstep.data.predictions.answer_text import decoded, outside_reasoning, without_markdown
from worldstep.data.predictions.answers import LONGEST_CLEANED, READERS, clean_answer
from worldstep.data.worlds.base import BaseWorld, World

_LABELS_TRIED = 3  # A later one may be only prose, as in "the answer is right".
_ECHO = re.compile(r"<answer> ?(?:and|\.\.\.) ?</answer>", re.I)  # of the prompt
_TAG = re.compile(r"<(/?)answer>", re.I)
_LABEL = re.compile(r"\banswer[*_]{0,2}(?::| is:?)[*_]{0,2}", re.I)
_END = re.compile(r"(?:^|[\s,;])[*`]{0,2}(?:end|done|none)\W{0,4}$", re.I)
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
    text, refusal = text_of(message.get("content")), text_of(message.get("refusal"))
    reasoning = text_of(message.get("reasoning_content") or message.get("reasoning"))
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


def text_of(content: Any) -> str:
    """Returns a message's text, which may be absent or in parts, as valid Unicode."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    return str((content or "").encode(errors="replace").decode())


def extract_state(world: BaseWorld, reply: str, cut_off: bool = False) -> str | None:
    """Returns the state in its canonical spelling, or None."""
    states = (_read(world, "states", answer) for answer in _marked(reply, cut_off))
    return next((state for state in states if state is not None), None)


def extract_actions(world: BaseWorld, reply: str, cut_off: bool = False) -> Actions | None:
    for answer in _marked(reply, cut_off):
        # A world's own action may end in one of those words, so the answer is first read as it is.
        for text in (answer, _END.sub("", answer)):
            if (names := _read(world, "actions", text)) is not None:
                return Actions(names, ends=text != answer or not names)
    return None


def unread(reply: str) -> dict[str, str]:
    """Stands, in a prediction that is being scored, for a reply that holds no answer."""
    return {"reply": reply}


def failed(cause: str) -> dict[str, str]:
    """Stands for a request that got no reply."""
    return {"error": cause}


def is_failed(answer: Any) -> bool:
    return isinstance(answer, dict) and answer.keys() == {"error"}


def as_written(answer: Any) -> Any:
    """Returns the text that `unread` or `failed` holds, and any other answer as it is."""
    is_wrapped = isinstance(answer, dict) and answer.keys() in ({"reply"}, {"error"})
    return next(iter(answer.values())) if is_wrapped else answer


def _marked(reply: str, cut_off: bool) -> list[str]:
    """Returns the texts to try: the last tagged one, or those after labels, or the whole reply."""
    if cut_off:  # Even a whole answer in it may be only a draft.
        return []
    text = _ECHO.sub("", outside_reasoning(decoded(reply[-LONGEST_CLEANED:])))
    tags = list(_TAG.finditer(text))
    for opening, closing in reversed(list(pairwise(tags))):
        if not opening[1] and closing[1]:
            return [text[opening.end() : closing.start()].strip()]
    marks = [tag for tag in tags if not tag[1]] or list(_LABEL.finditer(text))
    starts = [mark.end() for mark in marks[-_LABELS_TRIED:]] or [0]
    return [rest for start in reversed(starts) if (rest := text[start:].strip())]


def _read(world: BaseWorld, kind: str, answer: str) -> Any:
    try:
        if not isinstance(world, World) and answer.startswith("```"):
            answer = without_markdown(answer, "*$")
        return READERS[kind](world, answer)
    except InputError:
        return clean_answer(world, kind, answer) if isinstance(world, World) else None
