import random

import numpy as np
import pytest
import tensorflow as tf
from orders import SCHEMA
from tiny_t5 import write_checkpoint

from worldstep import Episode, InputError
from worldstep.components.stages.prepare_forms import conformed
from worldstep.data.records import conversations
from worldstep.data.records.supervision import within_budget
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.form.schema import Schema
from worldstep.models.form.augmentation import Augmenter
from worldstep.models.form.building import build_head
from worldstep.models.form.config import FormConfig
from worldstep.models.form.constraints import allowed, check_holdable
from worldstep.models.form.encoder import WordEncoder
from worldstep.models.form.encoding import ExampleMaker
from worldstep.models.form.examples import MOST_STEPS
from worldstep.models.form.generated_turns import TurnWriter
from worldstep.models.form.ontology import KnownValue, survey
from worldstep.models.form.words import key_of, split_turns

ORDER = Schema.of(SCHEMA)
NAMED = {"customer": {"name": "Ann Lee"}}


def episode(said, states, first=None, **others):
    return Episode("c", "form", first or {}, said, states, **others)


def schema_of(**rules):
    return Schema.of({"type": "object", "properties": {"code": rules}})


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return WordEncoder(write_checkpoint(tmp_path_factory.mktemp("t5")))


@pytest.fixture(scope="module")
def make(encoder):
    ontology = survey(ORDER, [])
    return ExampleMaker(encoder, build_head(FormConfig(width=8), ontology, encoder), ontology)


def test_a_survey_counts_conversations_and_keeps_the_schemas_values():
    train = [
        episode(["for ann lee", "hm"], [NAMED, NAMED]),
        episode(["the usual"], [NAMED | {"size": "large"}]),
    ]
    ontology = survey(ORDER, train)
    assert ontology.values["customer.name"] == [KnownValue("Ann Lee", 2, 1)]
    assert ontology.values["size"] == [KnownValue("large", 1, 1), KnownValue("small", 0, 0)]
    form = {"cups": 2, "iced": False, "extras": ["milk", "honey"], "table": 4}
    assert ontology.spread(form) == ["", "2", "false", "milk", "honey", "", "", "", "", ""]


def test_the_head_knows_no_value_that_is_one_persons_own(caplog):
    def known(*chats):
        train = [episode([said], [{"code": code}]) for said, code in chats]
        ontology = survey(schema_of(type="string"), train).without_personal_values()
        return [value.text for value in ontology.values["code"]]

    assert known(*[("it is A1", "A1")] * 2, *[("any", "dontcare")] * 3) == ["dontcare"]
    assert not caplog.records
    rewritten = [(f"07700 90{n}", f"+44770090{n}") for n in (1, 1, 1, 2, 3, 4, 5)]
    assert known(*rewritten) == []
    assert "cannot learn 'code'" in caplog.text


def test_a_words_vector_does_not_depend_on_the_other_turns(encoder):
    said = ["swap the figure", "one", "swap the figure", "two, three and four"]
    together = encoder(split_turns(tf.fill([4], "empty"), said)).numpy()
    alone = [encoder(split_turns(tf.constant(["empty"]), tf.constant([text]))) for text in said]
    np.testing.assert_allclose(together, np.concatenate(alone), atol=1e-5)
    assert np.abs(together).sum(1).all()


def test_a_lists_items_stay_put_and_new_ones_follow_the_words(make):
    states = [{"extras": ["milk", "honey"]}, {"extras": ["sugar", "milk"]}]
    [example] = make([episode(["honey and milk", "sugar, not honey"], states)])
    expected = key_of(tf.constant([["honey", "milk", ""], ["", "milk", "sugar"]]))
    np.testing.assert_array_equal(example.labels[:, 3:6, 0], expected)


def test_a_long_conversation_is_cut_at_its_labels(make):
    turns = MOST_STEPS + 5
    states = [{"cups": turn + 1} for turn in range(turns)]
    first, second = make([episode(["more"] * turns, [*states[:-1], None])])
    assert [len(first.ends), len(second.ends)] == [MOST_STEPS, 4]
    assert second.first[1] == key_of(tf.constant(str(MOST_STEPS)))
    assert second.ends.tolist() == [3, 6, 9, 12]


def test_only_the_last_step_of_a_long_turn_has_its_label(make):
    [example] = make([episode(["so " * 100 + "2 cups"], [{"cups": 2}])])
    assert (example.labelled.tolist(), example.ends.tolist()) == ([0, 1], [52, 104])


def test_a_copy_renames_a_value_in_the_words_and_the_labels_alike(encoder):
    states = [None, NAMED | {"size": "large"}]
    original = episode(["a large one", "for Ann Lee"], states, assistant=["", "Is it Ann Lee?"])
    augmenter = Augmenter(survey(ORDER, [original]), encoder.pieces(), seed=0)
    for copy in (augmenter.renamed(original) for _ in range(20)):
        form = forms.loads(copy.states[-1])
        name = form["customer"]["name"]
        assert (form["size"], name != "Ann Lee") == ("large", True)
        assert f"Is it {name}?" in copy.assistant


def test_a_generated_turn_says_what_its_label_changes(encoder):
    original = episode(["a large one for Ann Lee"], [NAMED | {"size": "large"}])
    writer = TurnWriter(survey(ORDER, [original]), random.Random(0), lambda _, known: known)
    outcomes = set()
    for _ in range(200):
        chatty = writer.with_small_talk(original)
        assert chatty.states in (["{}", *original.states], original.states * 2)
        copy = writer.with_change_of_mind(original)
        for path, value in forms.differences(
            *map(forms.loads, (copy.states[0], copy.states[-1]))
        ).items():
            assert (value or path.replace(".", " ")) in copy.instructions[-1]
            outcomes.add((path, value))
    assert outcomes == {("size", "small"), ("size", None)}


def test_a_withheld_form_leaves_no_trace_in_the_record():
    def record(name):
        states, spellings = [{"name": name}, {"name": "Bo"}], [{"name": [name, "X"]}, {}]
        full = episode(["hi", "Bo"], states, spellings=spellings)
        return conversations.encode(within_budget(full, "final", 0))

    assert record("Ann") == record("Zed")
    assert conversations.decode(record("Ann")).states == [None, '{"name": "Bo"}']


def test_a_label_takes_the_schemas_spelling_or_is_refused_with_its_line():
    loose = episode(["hi"], [{"size": "LARGE", "cups": "2", "table": 4}], first={"table": 4})
    assert forms.loads(conformed(loose, ORDER).states[0]) == {
        "size": "large",
        "cups": 2,
        "table": 4,
    }
    for label, field in (({"cups": 51}, "cups"), ({"colour": "red"}, "colour")):
        with pytest.raises(InputError, match=f"chats.jsonl, line 7: .* turn 2 .*'{field}'"):
            conformed(episode(["hi", "so"], [{}, label], origin="chats.jsonl, line 7"), ORDER)


@pytest.mark.parametrize(
    ("rules", "good", "bad"),
    [
        ({"type": "integer", "minimum": 1, "maximum": 9}, ["1", "9"], ["0", "10", "2.5", "x", ""]),
        ({"type": "number", "multipleOf": 0.01}, ["-1.5", "19.99"], ["2.225"]),
        ({"type": "string", "pattern": "^A\\d", "maxLength": 3}, ["A1", "A1é"], ["BA1", "A123"]),
    ],
)
def test_the_graph_keeps_to_a_fields_rules(rules, good, bad):
    [field] = schema_of(**rules).fields
    expected = [True] * len(good) + [False] * len(bad)
    assert allowed(field, tf.constant(good + bad)).numpy().tolist() == expected


@pytest.mark.parametrize(
    "rules",
    [
        {"type": "string", "pattern": "^(?!x)"},
        {"type": "array", "items": {"type": "string"}, "minItems": 2},
    ],
)
def test_a_rule_that_the_tracker_cannot_keep_is_refused_by_name(rules):
    with pytest.raises(InputError, match="the field 'code'"):
        check_holdable(schema_of(**rules))


def test_a_number_that_is_said_in_words_is_not_renamed(encoder):
    original = episode(["two", "yes"], [{"cups": 2}] * 2, assistant=["", "2 cups?"])
    assert Augmenter(survey(ORDER, [original]), encoder.pieces(), 0).renamed(original) == original


def test_a_value_in_an_opening_that_does_not_fit_is_given_from_the_start(make):
    said = ["large", *["hm"] * MOST_STEPS, "3 cups"]
    [example] = make([episode(said, [None] * (MOST_STEPS + 1) + [{"size": "large", "cups": 3}])])
    assert example.first[:2].tolist() == key_of(tf.constant(["large", ""])).numpy().tolist()
