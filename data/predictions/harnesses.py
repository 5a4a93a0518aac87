"""Reads the replies that batch APIs and evaluation harnesses store."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson

from worldstep.data.episode import Prediction
from worldstep.data.errors import InputError, excerpt, located
from worldstep.data.formats.fields import identifier
from worldstep.data.predictions.answers import Unread
from worldstep.data.predictions.replies import extract_actions, extract_state, read_choice
from worldstep.data.utils import files
from worldstep.data.utils.limits import MAX_TURNS
from worldstep.data.utils.progress import log
from worldstep.data.worlds.base import BaseWorld

Lines = Iterable[tuple[str, dict[str, Any]]]  # each object, after where it is

_TURN_ID = re.compile(r"(.*)#turn-([1-9][0-9]{0,4})-of-([1-9][0-9]{0,4})", re.S)
_LARGEST_SAMPLE = 2**28  # bytes, once unpacked


class Stored(NamedTuple):
    """One stored reply, to a whole episode or to one turn."""

    id: Any
    text: Any = ""
    cut_off: bool = False
    error: Any = None
    repeat: Any = None  # Replies that differ in this are other tries, of which one is scored.


def turn_id(episode: str, turn: int, turns: int) -> str:
    """Returns the id of a request for one turn, which counts from 0."""
    return f"{episode}#turn-{turn + 1}-of-{turns}"


def is_from_a_harness(fields: dict[str, Any]) -> bool:
    return any(keys <= fields.keys() for keys, _ in _READERS)


def predictions(lines: Lines, world: BaseWorld) -> Iterator[tuple[str, Prediction]]:
    """Yields each episode's prediction, after where its first reply is."""
    by_turn: dict[str, tuple[str, list[Any]]] = {}
    for origin, stored in _first_tries(lines):
        answer = _answer(world, stored)
        if not (parts := _TURN_ID.fullmatch(stored.id)):
            # A grid's episode has one turn, as a rule. Other replies are split by the cleaner.
            is_raw = stored.text and not (stored.error or stored.cut_off or type(answer) is list)
            yield origin, _prediction(world, stored.id, stored.text if is_raw else [answer])
            continue
        name, turn, turns = parts[1], int(parts[2]), min(MAX_TURNS, int(parts[3]))
        _, answers = by_turn.setdefault(name, (origin, [None] * turns))
        if not turn <= turns == len(answers):
            raise located(origin, f"{excerpt(stored.id)} does not fit the episode's other turns")
        # A failed request may have been sent again, and its output added to the file.
        if (earlier := answers[turn - 1]) is None or getattr(earlier, "failed", False):
            answers[turn - 1] = answer
        elif not stored.error:
            raise located(origin, f"two replies have the id {excerpt(stored.id)}")
    for name, (origin, answers) in by_turn.items():
        yield origin, _prediction(world, name, answers)


def inspect_archive(path: str) -> Lines:
    """Yields the samples of one of Inspect's `.eval` logs, as its JSON logs hold them."""
    from backports.zstd import ZstdError, zipfile

    try:
        with files.open_binary(path) as file, zipfile.ZipFile(file) as archive:
            # A sample that was tried again is there twice, and the later one counts.
            for name in dict.fromkeys(archive.namelist()):
                if name.startswith("samples/") and name.endswith(".json"):
                    with archive.open(name) as member:
                        sample = orjson.loads(member.read(_LARGEST_SAMPLE))
                    yield f"{path}, {name}", {"eval": {}, "samples": [sample]}
    except (zipfile.BadZipFile, ZstdError, orjson.JSONDecodeError, EOFError) as error:
        raise InputError(f"{path}: this Inspect log is damaged ({error})") from None


def _first_tries(lines: Lines) -> Iterator[tuple[str, Stored]]:
    repeats: list[Any] = []
    for origin, fields in lines:
        try:
            read = next(read for keys, read in _READERS if keys <= fields.keys())
            found = [stored._replace(id=identifier(stored.id)) for stored in read(fields)]
        except (StopIteration, AttributeError, LookupError, TypeError, InputError):
            cause = "this is not laid out as a batch's or a harness's output is"
            raise located(origin, cause) from None
        for stored in found:
            repeats += [stored.repeat] * (stored.repeat not in repeats)
            if stored.repeat == repeats[0]:
                yield origin, stored
    if len(repeats) > 1:
        log.warning("Of %s, only the first is scored.", " and ".join(map(str, repeats)))


def _openai_batch(fields: dict[str, Any]) -> Iterator[Stored]:
    response = fields.get("response") or {}
    body = response.get("body") or {}
    if error := fields.get("error") or body.get("error") or not body.get("choices"):
        cause = f"status {response.get('status_code')}" if error is True else error
        yield Stored(fields["custom_id"], error=cause)
    else:
        yield Stored(fields["custom_id"], *read_choice(body["choices"][0]))


def _lm_eval(fields: dict[str, Any]) -> Iterator[Stored]:
    doc, repeat = fields["doc"], f"the filter {fields.get('filter')!r}"
    name = doc.get("custom_id", doc.get("id", fields["doc_id"]))
    yield Stored(name, fields["filtered_resps"][0], repeat=repeat)


def _inspect(fields: dict[str, Any]) -> Iterator[Stored]:
    for sample in fields["samples"]:
        choices = (sample.get("output") or {}).get("choices")
        error = (sample.get("error") or {}).get("message") or (not choices and "it has no output")
        text, cut_off, ended = read_choice(choices[0]) if choices else ("", False, None)
        yield Stored(sample["id"], text, cut_off, error or ended, f"epoch {sample.get('epoch', 1)}")


def _answer(world: BaseWorld, stored: Stored) -> Any:
    if stored.error:
        return Unread(stored.text, str(stored.error)[:300], failed=True)
    extract = extract_state if world.scored_by == "states" else extract_actions
    found = extract(world, reply := str(stored.text), stored.cut_off)
    return Unread(reply) if found is None else found if isinstance(found, str) else found.names


def _prediction(world: BaseWorld, name: str, answers: Any) -> Prediction:
    by_states = world.scored_by == "states"
    return Prediction(name, answers) if by_states else Prediction(name, [], answers)


_READERS = (
    ({"custom_id", "response"}, _openai_batch),
    ({"doc", "doc_id", "filtered_resps"}, _lm_eval),
    ({"eval", "samples"}, _inspect),
)
