import pytest
import tensorflow as tf
from prepared import POINTER

from worldstep import get_world
from worldstep.data.records.tokenizer import PAD, START, STOP
from worldstep.models.compact.grounding import Grounding
from worldstep.models.compact.pointer_tokenizer import PointerTokenizer
from worldstep.models.compact.row_tables import RowTables

STATES = {
    "alchemy": "1:_ 2:g 3:ppp 4:oo 5:r 6:r 7:gy",
    "scene": "1:__ 2:__ 3:ry 4:__ 5:__ 6:__ 7:g_ 8:__ 9:__ 10:__",
    "tangrams": "1:0 2:1 3:2",
}


def checked(name, said, action):
    world = get_world(name)
    tables = RowTables(world)
    tokenizer = PointerTokenizer(POINTER, tables, {"step": 9, "undo": 9, "that": 9, "the": 9})
    tokens = tf.constant([[START, *tokenizer.tokenize(tf.constant([said]))[0].numpy(), STOP, PAD]])
    state = tf.constant(world.parse(STATES[name])[None])
    return Grounding(tables, tokenizer), tokens, state, tf.constant([world.action_id(action)])


@pytest.mark.parametrize(
    ("name", "said", "action", "fails"),
    [
        ("alchemy", "drain the purple", "drain 3 3", False),
        ("alchemy", "drain the brown", "drain 3 3", True),
        ("alchemy", "it turns brown", "mix 7", False),
        ("scene", "the yellow hat leaves", "leave 3", False),
        ("scene", "blue appears beside red", "appear 2 b", False),
        ("scene", "blue appears beside purple", "appear 2 b", True),
    ],
)
def test_a_named_value_must_be_there_before_or_after(name, said, action, fails):
    grounding, *turn = checked(name, said, action)
    assert grounding.names_absent_value(*turn).numpy().tolist() == [fails]


@pytest.mark.parametrize(
    ("name", "said", "action", "fails"),
    [
        ("alchemy", "drain 2 from the third one", "drain 3 2", False),
        ("alchemy", "drain 6 from the third one", "drain 3 3", True),
        ("alchemy", "drain the second red", "drain 6 1", False),
        ("alchemy", "drain the ninth", "drain 7 2", True),
        ("scene", "green moves 2 steps", "move 7 9", False),
        ("scene", "green moves 5 steps", "move 7 10", True),
        ("tangrams", "remove the second to last", "remove 2", False),
        ("tangrams", "remove the fourth", "remove 3", True),
        ("tangrams", "repeat step 4", "remove 3", False),
    ],
)
def test_a_number_must_be_a_place_a_rank_an_amount_or_a_distance(name, said, action, fails):
    grounding, *turn = checked(name, said, action)
    assert grounding.names_stray_number(*turn).numpy().tolist() == [fails]


@pytest.mark.parametrize(
    ("said", "fails"),
    [("undo step 2", False), ("undo step 3", True), ("the third step", True), ("3 step", False)],
)
def test_a_named_step_must_have_happened(said, fails):
    grounding, tokens, *_ = checked("tangrams", said, "remove 1")
    assert grounding.names_later_step(tokens, tf.constant([2])).numpy().tolist() == [fails]


@pytest.mark.parametrize(("said", "fails"), [("red 117th step", False), ("red zebra", True)])
def test_a_number_is_no_unknown_word(said, fails):
    grounding, tokens, *_ = checked("alchemy", said, "mix 7")
    assert grounding.has_unknown_word(tokens).numpy().tolist() == [fails]


@pytest.mark.parametrize(
    ("said", "left", "fails"),
    [
        ("undo that", "b_", False),
        ("undo that", "bo", True),  # Nobody can appear with a hat.
        ("now undo", "bo", True),
        ("undo that step 1", "bo", False),
    ],
)
def test_undoing_must_restore_an_earlier_state(said, left, fails):
    grounding, *turn = checked("scene", said, "appear 1 b")
    before = get_world("scene").parse(STATES["scene"].replace("1:__", f"1:{left}"))
    assert grounding.fails_to_undo(*turn, before[None, None]).numpy().tolist() == [fails]


@pytest.mark.parametrize(("said", "fails"), [("sniff the red", True), ("the red flask", False)])
def test_an_unknown_word_before_the_is_taken_for_a_verb(said, fails):
    grounding, tokens, *_ = checked("alchemy", said, "mix 7")
    assert grounding.has_unknown_verb(tokens).numpy().tolist() == [fails]
