"""The shipped grid models, with no option set. Expected actions are worked out by hand."""

import pytest

import worldstep
from worldstep import Episode

NAMES = ["gscan", "gscan-length", "reascan", "gscan-relations"]
STATE = "grid:5 agent:0,0,north 0,2:red,circle,1 3,1:green,square,2"
TO_CIRCLE = ["turn right", "walk", "walk"]
FOLLOWED = {
    ("Please go over to the red ball.",): [TO_CIRCLE],
    ("walk to the circle", "shove it"): [TO_CIRCLE, ["push"] * 2],
    ("go to the red one and then drag it",): [[*TO_CIRCLE, "pull", "pull"]],
    ("walk to the circle", "walk to it"): [TO_CIRCLE, []],
    ("walk to the square", "push the circle"): [
        ["turn right", "walk", "turn right", *["walk"] * 3],
        ["turn left", "walk", "turn left", *["walk"] * 3],
    ],
}
REFUSED = {
    "asdfghjkl": "'asdfghjkl'",
    "🙂": "'🙂'",
    "turn left": "'turn'",
    "don't push the circle": "'don't'",
    "walk to the purple circle": "'purple'",
    "walk to the red square": "No object",
    "push the circle, then walk to the cylinder": "No object",
    "push it": "what 'it' means",
}


@pytest.fixture(scope="module", params=NAMES)
def model(request):
    return worldstep.load(request.param)


def predictions(model, conversations):
    return model.predict([Episode("0", model.world.name, STATE, [*x]) for x in conversations])


def test_everyday_commands_are_followed_from_any_heading(model):
    found = predictions(model, FOLLOWED)
    assert [prediction.actions for prediction in found] == list(FOLLOWED.values())
    assert not any(any(x.abstained) or any(x.unknown_words or ()) for x in found)


def test_a_refusal_changes_nothing_and_gives_its_cause(model):
    found = predictions(model, [[said] for said in REFUSED])
    for prediction, cause in zip(found, REFUSED.values(), strict=True):
        assert (prediction.states, prediction.actions) == ([STATE], [[]])
        assert prediction.abstained == [True]
        assert cause in prediction.reasons[0]


def test_one_example_taught_gscan_to_push_cautiously():
    look = ["turn left", "turn right", "turn right", "turn left"]
    (actions,) = worldstep.load("gscan").follow(STATE, ["carefully push the circle"]).actions
    assert actions == ["turn right", *[*look, "walk"] * 2, *[*look, "push"] * 2]
