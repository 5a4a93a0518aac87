"""A request to a chat model, and what may come of it."""

from typing import Any, NamedTuple

from worldstep.data.errors import WorldstepError

Body = dict[str, Any]

_MOST_TOKENS = 2**40


class Reply(NamedTuple):
    text: str
    is_cut_off: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    refused: tuple[str, ...] = ()  # default fields that the server would not take


class RequestFailed(Exception):
    """One request got no answer, but others may. `reply` is whatever the server did write."""

    def __init__(self, cause: str, reply: Reply | None = None) -> None:
        super().__init__(cause)
        self.reply = reply


class PromptTruncated(RequestFailed):
    """The server answered without reading the whole prompt."""


class FieldRefused(WorldstepError):
    """The model does not take one of the request's fields."""

    def __init__(self, cause: str, field: str) -> None:
        super().__init__(cause)
        self.field = field


def token_counts(usage: Any) -> tuple[int, int]:
    """Returns the tokens in and out. Some servers send them as text, and 0 stands for unknown."""

    def count(name: str) -> int:
        try:
            number = int(float(usage[name]))
        except (LookupError, TypeError, ValueError, OverflowError):
            return 0
        return number if 0 <= number < _MOST_TOKENS else 0

    return count("prompt_tokens"), count("completion_tokens")
