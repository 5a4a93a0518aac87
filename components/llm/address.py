"""An endpoint's address and key, and how to keep their secrets out of what a server says."""

import base64
import os
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit

from worldstep.data.errors import InputError, printable

KEY = "OPENAI_API_KEY"

_SHORTEST_SECRET = 8  # A shorter key is a placeholder, and may be an ordinary word.
_SECRET_NAME = re.compile("key|token|secret|sig|code|pass|auth", re.I)
_LONGEST_CAUSE = 300
_HIDDEN = "[key]"


class Address:
    """`name` may be shown. The whole `url` may not, as it can hold a password or a key."""

    def __init__(self, base_url: str) -> None:
        try:
            parts = urlsplit(base_url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not (is_url and base_url.isprintable()):
            raise InputError("--base-url must be an address such as http://127.0.0.1:8080/v1")
        self.key = os.environ.get(KEY, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{KEY} holds a character that no key has")
        self.url, self.query = base_url.rstrip("/"), dict(parse_qsl(parts.query))
        bare = parts._replace(query="", fragment="")
        login, _, host = parts.netloc.rpartition("@")
        self.without_query, self.name = bare.geturl(), bare._replace(netloc=host).geturl()

        basic = base64.b64encode(unquote(login).encode()).decode()
        keys = [self.key, unquote(parts.password or parts.username or ""), basic]
        # A model may well write the value of a setting such as api-version, which is a date.
        named = [value for name, value in self.query.items() if _SECRET_NAME.search(name)]
        self._in_replies = _any_of([*keys, *named])
        self._in_errors = _any_of([*keys, *self.query.values()])
        names = "|".join(map(re.escape, self.query)) or "(?!)"
        self._assignment = re.compile(rf"((?:[?&;]|%3F|%26)(?:{names})(?:=|%3D))[^&\s\"'<)]+", re.I)

    def without_secrets(self, reply: str) -> str:
        return self._in_replies.sub(_HIDDEN, self._assignment.sub(rf"\1{_HIDDEN}", reply))

    def quoted(self, cause: object) -> str:
        """Returns an error's text as one short line that is safe to show and to store."""
        text = self._assignment.sub(rf"\1{_HIDDEN}", self._in_errors.sub(_HIDDEN, str(cause)))
        return printable(" ".join(text.split())[:_LONGEST_CAUSE])


def _any_of(secrets: Iterable[str]) -> re.Pattern[str]:
    """Matches each secret, however an address, JSON or HTML would escape its characters."""

    def escaped(character: str) -> str:
        percents = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
        others = "" if character.isalnum() else r"|\+|&#?\w+;|\\u[0-9a-f]{4}"
        return rf"(?:\\?{re.escape(character)}|(?i:{percents}{others}))"

    longest_first = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len)[::-1]
    return re.compile("|".join("".join(map(escaped, s)) for s in longest_first) or "(?!)")
