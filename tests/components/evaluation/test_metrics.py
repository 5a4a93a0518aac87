from dataclasses import replace

import pytest

from worldstep import Episode, InputError, Prediction, score


def tangrams(identifier, *states):
    return Episode(identifier, "tangrams", "1:0", ["do it"] * len(states), list(states))


GOLD = [
    tangrams("a", "1:1", "1:2", "1:3"),
    tangrams("b", "1:1", None, ""),
    tangrams("c", "1:4", None),
]


def test_scone_metrics_count_only_known_states():
    predictions = [
        Prediction("c", ["1:4", "1:0"]),
        Prediction("a", [" 1:B", "nonsense", "1:3"]),
        Prediction("b", ["1:0", "1:0", None]),
    ]
    found = score(GOLD, predictions)
    assert len(found.pop("warnings")) == 2
    assert found == {
        "count": 3,
        "missing": 1,
        "unparsable": 1,
        "acc_final": 50.0,
        "acc_all": 50.0,
        "acc_by_step": [pytest.approx(200 / 3), 0.0, 50.0],
    }


def test_missing_and_short_predictions_are_wrong():
    metrics = score(GOLD, [Prediction("a", ["1:1"])])
    assert (metrics["missing"], metrics["acc_all"]) == (2, pytest.approx(100 / 6))


def test_unlabelled_episodes_have_no_score():
    metrics = score([tangrams("a", None)], [Prediction("a", ["1:0"])])
    assert (metrics["acc_final"], metrics["acc_all"], metrics["acc_by_step"]) == (
        None,
        None,
        [None],
    )


def test_gscan_is_scored_on_the_whole_action_sequence():
    start, end = "grid:2 agent:0,0,east", "grid:2 agent:0,1,east"
    gold = [Episode(str(n), "gscan", start, ["go"], [end], [["walk"]]) for n in range(4)]
    guesses = [["walk"], ["walk", "stay"], [], ["fly"]]
    predictions = [Prediction(str(n), [end], [guess]) for n, guess in enumerate(guesses)]
    found = score(gold, predictions)
    assert "'fly' is not a gscan action" in found.pop("warnings")[0]
    assert found == {"count": 4, "unparsable": 1, "exact_match": 25.0}


@pytest.mark.parametrize(
    ("episodes", "ids", "cause"),
    [
        (GOLD, "aa", "two predictions have the id 'a'"),
        (GOLD, "z", "no episode has the predicted id 'z'"),
        (GOLD * 2, "a", "two episodes have the id 'a'"),
        ([], "", "no episodes"),
    ],
)
def test_ids_must_pair_up(episodes, ids, cause):
    with pytest.raises(InputError, match=cause):
        score(episodes, [Prediction(identifier) for identifier in ids])


ALCHEMY = "1:_ 2:_ 3:_ 4:_ 5:o 6:ooy 7:gggg"
ALCHEMY_IN_WORDS = (
    "1: empty empty empty empty, 2: empty empty empty empty, 3: empty empty empty, 4: empty, "
    "5: orange empty empty empty, 6: orange orange yellow empty, 7: green green green green"
)
SCENE = "1:r_ 2:go " + " ".join(f"{place}:__" for place in range(3, 11))
SCENE_IN_WORDS = "1: Red empty, 2: green orange, " + ", ".join(
    f"{n}: empty empty" for n in range(3, 11)
)


@pytest.mark.parametrize(
    ("world", "gold", "written", "fault"),
    [
        ("alchemy", ALCHEMY, ALCHEMY_IN_WORDS, None),
        ("alchemy", ALCHEMY, ALCHEMY_IN_WORDS.replace("orange yellow", "yellow orange"), "wrong"),
        (
            "alchemy",
            ALCHEMY,
            ALCHEMY_IN_WORDS.replace("5: orange empty", "5: empty orange"),
            "unparsable",
        ),
        ("alchemy", ALCHEMY, ALCHEMY_IN_WORDS.replace("3: empty empty empty, ", ""), "unparsable"),
        ("scene", SCENE, SCENE_IN_WORDS, None),
        ("scene", SCENE, SCENE_IN_WORDS.replace("Red empty", "empty red"), "unparsable"),
        ("tangrams", "1:2 2:0", "1: two, 2: zero.", None),
        ("tangrams", "1:2 2:0", "1: two, 2: zero, 3: empty, 4: empty, 5: empty", None),
        ("tangrams", "1:2 2:0", "1: two, 2: empty, 3: zero", "unparsable"),
        ("tangrams", "1:2 2:0", "1: two, 2: two", "unparsable"),
        ("tangrams", "1:2 2:0", "I think 1: two, 2: zero", "unparsable"),
        ("tangrams", "1:2 2:0", 7, "unparsable"),
    ],
)
def test_states_in_the_papers_words(world, gold, written, fault):
    metrics = score([Episode("a", world, gold, ["wait"], [gold])], [Prediction("a", [written])])
    assert (metrics["acc_final"], metrics.get("unparsable")) == (
        0 if fault else 100,
        1 if fault == "unparsable" else None,
    )


ROW = Episode(
    "a", "tangrams", "1:0 2:1 3:2", ["a", "b", "c"], ["1:2 2:1 3:0", "1:2 2:1", "1:2 2:1"]
)


@pytest.mark.parametrize(
    ("actions", "by_step", "unparsable"),
    [
        ([["swap 3 1"], ["Remove 3"], []], [100, 100, 100], None),
        (["swap 1 3", "remove 3", ""], [100, 100, 100], None),
        ([["swap 1 2", "swap 2 3", "swap 1 2"], ["remove 1"], []], [100, 0, 0], None),
        ([["swap 1 3"], ["remove 5"], ["remove 3"]], [100, 0, 0], 1),
        ([[], ["swap 1 3"], ["remove 3"], []], [0, 0, 0], 1),
    ],
)
def test_actions_alone_are_played(actions, by_step, unparsable):
    metrics = score([ROW], [Prediction("a", actions=actions)])
    assert (metrics["acc_by_step"], metrics.get("unparsable")) == (by_step, unparsable)


def test_gscan_states_alone_have_no_exact_match_but_are_compared():
    start, end = "grid:2 agent:0,0,east", "grid:2 agent:0,1,east"
    gold = [Episode(name, "gscan", start, ["walk"], actions=[["walk"]]) for name in "ab"]
    metrics = score(gold, [Prediction("a", [end]), Prediction("b", [start])])
    assert "no actions" in metrics.pop("warnings")[0]
    assert metrics == {"count": 2, "without_actions": 2, "exact_match": 0, "state_match": 50}


def test_scone_details():
    episodes = [replace(ROW, id=str(n), tags={"team": n % 2, "serial": n}) for n in range(60)]
    wrong_at = {0: 0, 2: 1, 4: 1}
    predictions = [
        Prediction(
            str(n), [s if turn != wrong_at.get(n) else "" for turn, s in enumerate(ROW.states)]
        )
        for n in range(60)
    ]
    found = score(episodes, predictions, details=True)
    assert found["first_wrong_step"] == [1, 2, 0]
    assert set(found["slices"]) == {"tag team", "length in turns", "verb"}
    assert found["slices"]["tag team"] == {
        "0": {"count": 30, "acc_final": 100, "acc_all": pytest.approx(100 * 87 / 90)},
        "1": {"count": 30, "acc_final": 100, "acc_all": 100},
    }
    assert found["slices"]["verb"] == {
        "(none)": {"turns": 58, "acc_turn": 100},
        "remove": {"turns": 59, "acc_turn": pytest.approx(100 * 57 / 59)},
        "swap": {"turns": 60, "acc_turn": pytest.approx(100 * 59 / 60)},
    }


def test_gscan_details():
    asked = {
        "walk to a circle": 3,
        "push a circle while spinning": 4,
        "pull a square hesitantly": 9,
    }
    gold = [
        Episode(said, "gscan", "grid:2 agent:0,0,east", [said], actions=[["walk"] * count])
        for said, count in asked.items()
    ]
    guesses = [["walk"] * 3, ["walk", "stay"], ["walk"] * 8]
    predictions = [Prediction(said, actions=g) for said, g in zip(asked, guesses, strict=True)]
    found = score(gold, predictions, details=True)
    assert found["first_wrong_action"] == {"2": 1, "8 to 15": 1}
    matches = {f: {k: v["exact_match"] for k, v in s.items()} for f, s in found["slices"].items()}
    assert matches == {
        "verb": {"pull": 0, "push": 0, "walk": 100},
        "adverb": {"(none)": 100, "hesitantly": 0, "while spinning": 0},
        "length in actions": {"1 to 3": 100, "4 to 7": 0, "8 to 15": 0},
    }


def test_a_worlds_own_word_kind_called_verb_is_kept():
    found = score(
        [replace(ROW, instructions=["swap", "b", "c"])], [], "toy:WordedTangrams", details=True
    )
    assert list(found["slices"]["verb"]) == ["swap"]
    assert found["slices"]["action verb"] == {"swap": {"turns": 1, "acc_turn": 0}}


def test_the_actions_of_an_episode_given_as_a_dict_imply_its_states():
    episode = {"state": "1:0 2:1", "instructions": ["swap them"], "actions": [["swap 1 2"]]}
    found = score([episode], [{"states": ["1:1 2:0"]}])
    assert found["acc_final"] == 100
    assert found["warnings"] == ["predictions without an id are matched by their position."]
