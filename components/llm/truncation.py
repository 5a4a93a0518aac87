"""Finds out when a server has dropped the start of a prompt, as Ollama does past its context."""

import re
import threading
from collections.abc import Callable

from worldstep.components.llm.exchange import Body

# Tokenizers first split text into about these parts, and never join two of them into one token.
_PART = re.compile(r"(?:[^\w\n]|_)?[^\W\d_]+(?:'\w+)?|\d{1,3}| ?(?:[^\s\w]|_)+\n*|\s+")
_MARGIN = 0.9
_TOKENS_IN_A_ROLE = 2
# A smaller count is a placeholder. Shots go whole, but no context cuts one message so short.
_FEWEST_AFTER_SHOTS, _FEWEST = 32, 512


class TruncationCheck:
    """Judges the token counts of one server's replies. Any thread may use it."""

    def __init__(self) -> None:
        self._lock, self._confirmed = threading.Lock(), False
        self._share = 1.0  # of `fewest_tokens`, that this server counts in a whole prompt

    def suspects(self, body: Body, count: int) -> bool:
        smallest = _FEWEST_AFTER_SHOTS if _first_shot(body) is not None else _FEWEST
        return count >= smallest and count < self._share * fewest_tokens(body)

    def confirms(self, body: Body, count: int, count_of: Callable[[Body], int]) -> bool:
        """Some servers only estimate their counts, so the first suspicion is put to a test.

        A prompt was truncated if its count stays the same when its start is left out.
        """
        with self._lock:
            if not self.suspects(body, count):
                return False
            self._confirmed = self._confirmed or count_of(_without_start(body)) == count
            if not self._confirmed:
                self._share = _MARGIN * count / fewest_tokens(body)
            return self._confirmed


def fewest_tokens(body: Body) -> int:
    parts = (len(_PART.findall(message["content"])) for message in body["messages"])
    return int(_MARGIN * sum(count + _TOKENS_IN_A_ROLE for count in parts))


def _first_shot(body: Body) -> int | None:
    roles = [message["role"] for message in body["messages"]]
    return roles.index("user") if roles.count("user") > 1 else None


def _without_start(body: Body) -> Body:
    messages = list(body["messages"])
    if (first := _first_shot(body)) is not None:
        del messages[first : first + 2]
    else:
        messages[-1] = messages[-1] | {"content": messages[-1]["content"][40:]}
    return body | {"messages": messages}
