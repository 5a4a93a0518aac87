import functools
from collections import Counter

import pytest
import tensorflow as tf
from prepared import NAVIGATOR

from worldstep import Episode, get_world
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.models.compact.commands import Commands, KnownWords, fits_grammar
from worldstep.models.registry import build_task

LENGTH = "walk to push pull a red green yellow blue big small circle square cylinder it object"
ADVERBS = "cautiously hesitantly while spinning zigzagging"
WORDS = {
    "length": LENGTH,
    "gscan": f"{LENGTH} {ADVERBS}",
    "relations": f"{LENGTH} next of north south east west biggest smallest",
    "reascan": f"{LENGTH} {ADVERBS} the that is and in same row column color shape size as inside "
    "of box biggest smallest",
}


@functools.cache
def reader(name):
    return Commands(WORDS[name].split())


def read(name, said):
    """Returns the steps, and the first objection to any."""
    steps = reader(name).split(tf.constant([said])).values
    objections = [x.decode() for x in reader(name).objections(steps).numpy() if x]
    return [step.decode() for step in steps.numpy()], next(iter(objections), None)


@pytest.mark.parametrize(
    ("name", "said", "meant"),
    [
        ("gscan", "push a red small circle while spinning", None),
        ("gscan", "walk,to,a,red,circle", "walk to a red circle"),
        ("gscan", "Could you please shove the large ball?", "push a big circle"),
        ("gscan", '\ufeff"Drag  the RED one", thanks!', "pull a red object"),
        ("gscan", "Carefully, go over to the smallest box.", "walk to a small square cautiously"),
        ("gscan", "walk carefully to red circle", "walk to a red circle cautiously"),
        ("gscan", "zig-zag to that square", "walk to a square while zigzagging"),
        ("gscan", "give it a push", "push it"),
        ("gscan", "First go to the circle and push it", "walk to a circle; push it"),
        (
            "gscan",
            "push a circle, carefully pull a square",
            "push a circle; pull a square cautiously",
        ),
        (
            "gscan",
            "push it carefully. Next, pull it, and then go to it",
            "push it cautiously; pull it; walk to it",
        ),
        ("relations", "push a circle south west of a big square", None),
        ("relations", "go to the circle to the left of it", "walk to a circle west of it"),
        (
            "relations",
            "pull the circle northeast of the cube",
            "pull a circle north east of a square",
        ),
        ("relations", "go to the one beside the tube", "walk to a object next to a cylinder"),
        (
            "reascan",
            "push the circle in a red box",
            "push the circle that is inside of the red box",
        ),
        (
            "reascan",
            "pull the largest one that's the same colour as a box and is inside a box and push it",
            "pull the biggest object that is in the same color as the box and inside of the box; "
            "push it",
        ),
    ],
)
def test_everyday_wording_comes_to_the_benchmarks(name, said, meant):
    assert read(name, said) == ((meant or said).split("; "), None)


@pytest.mark.parametrize(
    ("name", "said", "cause"),
    [
        ("gscan", "asdfghjkl", "'asdfghjkl'"),
        ("gscan", "turn left", "'turn'"),
        ("gscan", "walk to the purple circle", "'purple'"),
        ("gscan", "push the 🟣 circle", "'🟣'"),
        ("gscan", "push the circle, then lift it", "'lift'"),
        ("gscan", "Don\u2019t push the circle", "'don't'"),
        ("gscan", "push the circle? No.", "'no'"),
        ("gscan", "push the first circle", "'first'"),
        ("gscan", "push the circle next to the square", "'next'"),
        ("gscan", "x" * 500, f"'{'x' * 40}...'"),
        ("length", "push the circle carefully", "'carefully'"),
        *(
            ("gscan", said, "cannot make a command")
            for said in ("?!", "please", "walk", "push pull a circle", "push a red blue circle")
        ),
        ("reascan", "push the circle and the square", "cannot make a command"),
        ("reascan", "push the circle inside of the square", "cannot make a command"),
        ("gscan", " then ".join(["push it"] * 11), "at most 10"),
    ],
)
def test_what_has_no_place_in_the_grammar_is_refused(name, said, cause):
    assert cause in read(name, said)[1]


def test_a_blank_instruction_stays_blank_and_ten_steps_are_allowed():
    steps = reader("gscan").split(tf.constant(["", " then ".join(["push it"] * 10), ""]))
    assert steps.to_list() == [[b""], [b"push it"] * 10, [b""]]


def test_only_usable_words_are_listed():
    assert {"shove", "please", "then", "box", "carefully"} <= {*reader("gscan").words}
    assert not {"carefully", "cautiously", "north", "purple"} & {*reader("length").words}


def test_other_wording_is_checked_word_by_word():
    assert all(fits_grammar(words.split()) for words in WORDS.values())
    assert not fits_grammar(["pousse", *LENGTH.split()])
    said = tf.constant(["Pousse le cercle!", "pousse le chat", "?"])
    assert KnownWords(["pousse", "le", "cercle"]).objections(said).numpy().tolist() == [
        b"",
        b"The model does not know the word 'chat'.",
        b"The instruction has no words.",
    ]


def test_training_warns_of_commands_that_the_grammar_lacks(tmp_path):
    episode = Episode("0", "gscan", "grid:2 agent:0,0,east", ["a circle push"], actions=[["walk"]])
    places = Preparation("gscan", "all", 0, str(tmp_path), f"{tmp_path}/gold")
    manifest = write_shards(Chunk("train", 0, [episode]), places)
    manifest.splits["dev"] = Counter(acted=1)
    (warning,) = build_task(NAVIGATOR, get_world("gscan"), manifest).check_records(str(tmp_path))
    assert "'a circle push'" in warning
