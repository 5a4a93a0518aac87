import json
import re
from collections import Counter

import jsonschema

from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema

SCHEMA = dataset_spec("form").schema
BOOKINGS = generated("form", GeneratorOptions())
NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
NUMBERS += ["eleven", "twelve"]


def turns(split):
    for episode in BOOKINGS.episodes(split, 0, 10**6):
        states = [json.loads(state) for state in (episode.state, *episode.states)]
        yield from zip(episode.assistant, episode.instructions, states, states[1:], strict=False)


def test_every_form_satisfies_the_schema():
    schema, validator = Schema.of(SCHEMA), jsonschema.Draft202012Validator(SCHEMA)
    used = set()
    for *_, form in turns("dev"):
        schema.check(form, labels=True)
        assert {error.validator for error in validator.iter_errors(form)} <= {"required"}
        used |= forms.flatten(form).keys()
    assert used == schema.by_path.keys()


def test_each_new_value_is_said_in_its_turn():
    for assistant, user, before, after in turns("dev"):
        said = f"{assistant} {user}"
        for path, value in forms.differences(before, after).items():
            if value is None or path == "outdoors" or value in ("any", 0):
                continue
            if isinstance(value, int):
                assert re.search(rf"\b({value}|{NUMBERS[value]})\b", user.lower())
            elif path in ("area", "day"):
                assert value.lower() in said.lower()
            elif path == "diets":
                assert all(item in user.lower() for item in set(value) ^ set(before.get(path, [])))
            else:
                assert value in said


def test_replies_mean_what_they_say():
    seen = Counter()
    for assistant, user, before, after in turns("train"):
        reply, changes = user.lower().rstrip(".!"), forms.differences(before, after)
        offer = re.fullmatch(r"How about (.*)\?", assistant)
        if offer and reply in ("sure", "no, thanks"):
            expected = {"restaurant": offer[1]} if reply == "sure" else {}
        elif assistant.endswith("sit outside?") and reply in ("yes", "no"):
            expected = {"outdoors": reply == "yes"}
        elif reply in ("two", "2") and "high chairs" in assistant:
            expected, reply = {"high_chairs": 2}, "chairs"
        elif reply in ("two", "2"):
            expected, reply = {"party_size": 2}, "people"
        elif reply == "forget the time for now":
            expected = {"time": None}
        elif reply.endswith("cats"):
            expected, reply = {}, "small talk"
        else:
            continue
        assert changes == expected
        seen[reply] += 1
    assert len(seen) == 8


def test_splits_share_no_names():
    train, dev, test = (
        {forms.flatten(form).get(path) for *_, form in turns(split) for path in paths} - {None}
        for paths in [("restaurant", "guest.name")]
        for split in ("train", "dev", "test")
    )
    assert not (train & dev or train & test or dev & test)
    assert any(" " in name and not name.isascii() for name in test)


def test_a_range_is_the_same_however_it_is_reached():
    assert list(BOOKINGS.lines("dev", 5, 8)) == list(BOOKINGS.lines("dev", 0, 8))[5:]
    other = generated("form", GeneratorOptions(seed=1, eval_limit=8))
    assert other.sizes["dev"] == 8
    assert list(other.lines("dev", 0, 8)) != list(BOOKINGS.lines("dev", 0, 8))
