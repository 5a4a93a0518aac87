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
    assert score(GOLD, predictions) == {
        "count": 3,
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
    assert score(gold, predictions) == {"count": 4, "exact_match": 25.0}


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
