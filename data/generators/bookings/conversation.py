"""Plays an assistant and a user, and keeps the form that their words add up to."""

import random
from collections.abc import Callable
from typing import Any

from worldstep.data.generators.bookings import values, wording
from worldstep.data.generators.bookings.wording import FIELDS, UNNAMED
from worldstep.data.worlds.form import forms

_PREFILLED_SHARE = 0.15  # of users are known to the assistant already
_LIST = "diets"

_Turn = tuple[str, str]  # the assistant's words, and then the user's


class Conversation:
    def __init__(self, rng: random.Random, split: str) -> None:
        self._rng = rng
        self._split = split
        self._begun = False
        self._form: dict[str, Any] = {}  # by path
        if rng.random() < _PREFILLED_SHARE:
            self._form = {path: self._new_value(path) for path in ("guest.name", "guest.phone")}

    @property
    def state(self) -> str:
        return forms.dumps(forms.unflatten({path: self._form.get(path) for path in FIELDS}))

    def turn(self) -> _Turn:
        assistant, user = self._rng.choice(self._possible())() if self._begun else self._open()
        self._begun = True
        user = user.strip()
        if self._rng.random() < 0.6 and (first := user.split()[0]).islower():
            user = first.capitalize() + user[len(first) :] + self._rng.choice([".", ".", "!", ""])
        return assistant.strip(), user

    def _possible(self) -> list[Callable[[], _Turn]]:
        moves: list[Callable[[], _Turn]] = [self._small_talk, self._offer, self._offer]
        if self._unset():
            moves += [self._ask] * 6 + [self._volunteer] * 2
        if self._form:
            moves += [self._withdraw]
        if self._form.keys() - {_LIST}:
            moves += [self._change] * 2
        if self._named():
            moves += [self._read_back]
        if 0 < len(self._form.get(_LIST, ())) < len(values.DIETS):
            moves += [self._edit_list] * 2
        return moves

    def _open(self) -> _Turn:
        opening = self._say(wording.OPENING)
        return self._say(wording.GREETING), f"{opening} {self._inform(self._rng.randint(1, 3))}"

    def _volunteer(self) -> _Turn:
        return self._say(wording.PROMPT), self._inform(self._rng.randint(1, 2))

    def _ask(self) -> _Turn:
        path = self._rng.choice(self._unset())
        question = f"{self._say(wording.ACKNOWLEDGEMENT)} {self._say(FIELDS[path].question)}"
        chance = self._rng.random()
        if chance < 0.08:
            return question, self._say(wording.UNDECIDED)
        if chance < 0.16:  # the user may speak of something else
            return question, self._inform(1)
        reply = self._set(path, short=chance < 0.8)
        if self._unset() and self._rng.random() < 0.2:
            reply += self._say(wording.JOIN) + self._inform(1)
        return question, reply

    def _offer(self) -> _Turn:
        path = self._rng.choice([path for path in FIELDS if FIELDS[path].offer])
        offered = self._new_value(path, named=True)
        offer = self._say(FIELDS[path].offer, path, offered)
        chance = self._rng.random()
        if chance < 0.5:
            self._form[path] = offered
            return offer, self._say(wording.ACCEPT)
        if chance < 0.8:
            return offer, self._say(wording.DECLINE)
        self._form[path] = self._new_value(path, named=True, unlike=offered)
        return offer, self._say(wording.COUNTER, path, self._form[path])

    def _read_back(self) -> _Turn:
        path = self._rng.choice(self._named())
        question = self._say(wording.READ_BACK, path, self._form[path])
        if self._rng.random() < 0.6:
            return question, self._say(wording.CONFIRM)
        self._form[path] = self._new_value(path, named=True)
        return question, self._say(wording.CORRECT, path, self._form[path])

    def _change(self) -> _Turn:
        path = self._rng.choice([path for path in self._form if path != _LIST])
        old = self._form[path]
        # "Not 2 but 3" could be of either number.
        is_clear = path in self._named() and list(self._form.values()).count(old) == 1
        if is_clear and self._rng.random() < 0.5:
            self._form[path] = self._new_value(path, named=True)
            words = self._say(wording.REPLACE, path, self._form[path], old=self._spoken(old))
        else:
            words = self._set(path)
        return self._say(wording.PROMPT), f"{self._say(wording.CHANGE_OF_MIND)} {words}"

    def _withdraw(self) -> _Turn:
        path = self._rng.choice(list(self._form))
        del self._form[path]
        return self._say(wording.PROMPT), self._say(wording.WITHDRAW, path)

    def _edit_list(self) -> _Turn:
        items = self._form.pop(_LIST)
        if self._rng.random() < 0.5:
            item = self._rng.choice([diet for diet in values.DIETS if diet not in items])
            items, choices = [*items, item], wording.ADD_ITEM
        else:
            item = self._rng.choice(items)
            items, choices = [kept for kept in items if kept != item], wording.REMOVE_ITEM
        if items:
            self._form[_LIST] = items
        return self._say(wording.PROMPT), self._say(choices, _LIST, item)

    def _small_talk(self) -> _Turn:
        """Some of it has words that look like values."""
        paths = {"day": "day", "name": "guest.name", "number": "party_size"}
        paths["restaurant"] = "restaurant"
        lures = {key: self._spoken(self._new_value(path)) for key, path in paths.items()}
        return self._say(wording.PROMPT), self._say(wording.SMALL_TALK, **lures)

    def _inform(self, count: int) -> str:
        unset = self._unset()
        paths = self._rng.sample(unset, min(count, len(unset)))
        return self._say(wording.JOIN).join(map(self._set, paths))

    def _set(self, path: str, short: bool = False) -> str:
        """Gives a field a new value, and returns the user's words for it."""
        value = self._new_value(path)
        answer, statement = UNNAMED.get(
            (path, value), (FIELDS[path].answer, FIELDS[path].statement)
        )
        if path == _LIST:
            value = self._rng.sample(values.DIETS, self._rng.choice([1, 1, 2, 2, 3]))
        self._form[path] = value
        return self._say(answer if short else statement, path, value)

    def _new_value(self, path: str, named: bool = False, unlike: Any = None) -> Any:
        """With `named`, it is a value that is said in so many words."""
        while True:
            value = values.draw(path, self._split, self._rng)
            is_new = value not in (self._form.get(path), unlike)
            if is_new and not (named and (path, value) in UNNAMED):
                return value

    def _unset(self) -> list[str]:
        return [path for path in FIELDS if path not in self._form]

    def _named(self) -> list[str]:
        return [
            path
            for path, value in self._form.items()
            if not isinstance(value, bool | list) and (path, value) not in UNNAMED
        ]

    def _say(self, choices: str, path: str = "", value: Any = "", **more: str) -> str:
        noun = self._rng.choice(FIELDS[path].noun.split("|")) if path else ""
        template = self._rng.choice(choices.split("|"))
        return template.format(self._spoken(value), noun=noun, s="s" * (value != 1), **more)

    def _spoken(self, value: Any) -> str:
        if isinstance(value, list):
            return " and ".join(filter(None, [", ".join(value[:-1]), value[-1]]))
        if isinstance(value, int):
            return self._rng.choice([str(value), wording.NUMBERS[value]])
        return value.lower() if value in values.DAYS and self._rng.random() < 0.3 else str(value)
