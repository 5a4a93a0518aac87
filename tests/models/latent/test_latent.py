"""Inferring withheld actions: the search, EM, and a whole run from final states alone."""

import itertools
from collections import Counter

import numpy as np
import pytest
from prepared import records as prepared_records
from toy import write_lamps, write_lines

import worldstep
from worldstep import Episode, InputError, WorldstepError, get_world
from worldstep.components.stages import infer_actions, train
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records import tfrecord
from worldstep.data.records.replay import replay
from worldstep.data.records.supervision import within_budget
from worldstep.models.latent.aligner import Aligner
from worldstep.models.latent.completion import Searcher, complete
from worldstep.models.latent.search import search
from worldstep.pipeline.config.resolve import load_config

TANGRAMS = get_world("tangrams")
LIKING = np.random.default_rng(0).normal(size=(3, len(TANGRAMS.actions))) + 6 * np.eye(41)[0]


def by_action(frontier, node, action, relation):
    return LIKING[frontier.actions.shape[1], action]


def lattice_of(*labels, width=1000):
    episodes = [Episode("e", "tangrams", "1:0 2:1 3:2 4:3 5:4", ["x"] * len(s), s) for s in labels]
    return search(TANGRAMS, replay(TANGRAMS, episodes), by_action, width, np.random.default_rng(0))


def every_path(labels):
    """The chance of each sequence of actions that meets the labels, by trying them all."""
    paths = np.array(list(itertools.product(range(len(TANGRAMS.actions)), repeat=len(labels))))
    state = np.tile(TANGRAMS.parse("1:0 2:1 3:2 4:3 5:4"), (len(paths), 1, 1))
    weight = np.ones(len(paths))
    for turn, (actions, label) in enumerate(zip(paths.T, labels, strict=True)):
        weight *= TANGRAMS.legal(state)[np.arange(len(paths)), actions]
        weight *= np.exp(LIKING[turn, actions] - 6 * (actions == 0))
        state = TANGRAMS.apply(state, actions)
        if label is not None:
            weight *= (state == TANGRAMS.parse(label)).all(axis=(1, 2))
    return paths[weight > 0], weight[weight > 0] / weight.sum()


LABELS = [None, None, "1:1 2:0 3:2 4:4"], [None, "1:1 2:2 3:0 4:3 5:4", "1:1 2:2 3:0 4:3"]


def test_a_wide_search_gives_the_exact_posterior():
    lattice = lattice_of(*LABELS)
    for episode, labels in enumerate(LABELS):
        paths, chances = every_path(labels)
        for turn, (edges, share) in enumerate(
            zip(lattice.turns, lattice.posteriors(), strict=True)
        ):
            found = np.bincount(edges.action, share * (edges.episode == episode), 41)
            np.testing.assert_allclose(found, np.bincount(paths[:, turn], chances, 41), atol=1e-9)


def test_paths_are_drawn_by_their_weight():
    drawn = lattice_of(*[LABELS[0]] * 20).sample(200, np.random.default_rng(0))
    counts = Counter(map(tuple, drawn.reshape(-1, 3)))
    paths, chances = every_path(LABELS[0])
    assert sum(counts[tuple(path)] for path in paths) == 4000
    np.testing.assert_allclose([counts[tuple(p)] / 4000 for p in paths], chances, atol=0.02)


def test_unreachable_and_unlabelled_turns_get_no_action():
    far, none, early = [None, "1:0"], [None, None, None], ["1:0 2:1 3:2 4:3", None]
    lattice = lattice_of(far, none, early)
    assert lattice.solved.tolist() == [2]
    (paths,) = lattice.sample(1, np.random.default_rng(0))
    assert paths.tolist() == [[-1, -1], [-1, -1], [TANGRAMS.action_id("remove 5"), -1]]
    assert lattice_of(none).solved.size == lattice_of(far).solved.size == 0


def test_the_aligner_learns_which_turn_did_what_from_final_states():
    world, options = get_world("alchemy"), GeneratorOptions(train_limit=400, turns=3)
    episodes = list(generated("alchemy", options).episodes("train", 0, 400))
    traces = replay(world, [within_budget(episode, "final", 0) for episode in episodes])
    gold = [[world.action_id(name) for (name,) in episode.actions] for episode in episodes]
    aligner = Aligner(world, traces)
    searcher = Searcher(world, aligner.scorer_for, 8, np.random.default_rng(0))

    def right():
        found = [lattice.sample(1, searcher.rng)[0] for _, lattice in searcher.lattices(traces)]
        return np.mean(np.concatenate(found) == gold)

    assert right() < 0.4
    for _ in range(3):
        aligner.learn(list(searcher.lattices(traces)), 6)
    assert right() > 0.7


@pytest.mark.parametrize("supervision", ["final", "uniform"])
def test_completed_records_keep_the_labels_and_replay(supervision, tmp_path):
    source = prepared_records("tangrams", supervision)[0]
    given = {t.episode.id: t for t in tfrecord.read_traces(TANGRAMS, source, "train")}
    scorer_for = Aligner(TANGRAMS, list(given.values())).scorer_for
    searcher = Searcher(TANGRAMS, scorer_for, 8, np.random.default_rng(0))
    manifest = complete(source, str(tmp_path), searcher, 2)

    completed = list(tfrecord.read_traces(TANGRAMS, str(tmp_path), "train"))
    assert Counter(trace.episode.id for trace in completed) == dict.fromkeys(given, 2)
    solved = [trace for trace in completed if trace.actions[0] is not None]
    assert 2 * manifest.splits["train"]["solved"] == len(solved) > 400
    for trace in solved:
        labels = given[trace.episode.id].states
        last = max(turn for turn, state in enumerate(labels) if state is not None)
        state = labels[0][None]
        for actions, after in zip(trace.actions[:last], trace.states[1:], strict=False):
            state = TANGRAMS.apply(state, np.array(actions or [0]))
            np.testing.assert_array_equal(state[0], after)
        np.testing.assert_array_equal(state[0], labels[last])
        assert trace.actions[last:] == [None] * (5 - last)


def test_a_budget_leaves_out_the_presets_generated_episodes(tmp_path):
    def synthetic(**settings):
        return load_config("alchemy", settings, data=tmp_path).data.synthetic

    assert (synthetic(), synthetic(supervision="final")) == (1800, 0)
    assert synthetic(**{"supervision": "uniform", "data.synthetic": 7}) == 7


def test_unusable_weights_and_unreachable_labels_are_named(tmp_path):
    def run(out, **settings):
        settings |= {"supervision": "final", "latent.aligner_rounds": 1, "model.width": 8}
        worldstep.run("tangrams", data=tmp_path, out=tmp_path / out, settings=settings, tfx=False)

    episode = {"world": "tangrams", "state": "1:0 2:1 3:2", "instructions": ["a", "b"]}
    write_lines(tmp_path / "train.jsonl", [episode | {"states": [None, "1:0"]}])
    write_lines(tmp_path / "dev.jsonl", [episode | {"states": [None, "1:3 2:4"]}])
    with pytest.raises(InputError, match="no way to the labels of any dev episode"):
        run("unreachable")
    with pytest.raises(InputError, match="another kind or size of model"):
        run("mismatch", **{"train.start_from": "gscan"})


@pytest.mark.slow
def test_a_run_tracks_every_step_from_final_states_and_resumes(tmp_path, monkeypatch):
    data = write_lamps(tmp_path / "lamps")
    small = {"members": 1, "width": 16, "word_layers": 0, "slot_layers": 1, "history": 1, "beam": 1}
    settings = {f"model.{name}": value for name, value in small.items()}
    settings |= {"supervision": "final", "latent.rounds": 1, "latent.steps": 60}
    settings |= {"train.batch_size": 32, "train.learning_rate": 0.02}

    def run():
        options = {"world": "toy:Lamps", "out": tmp_path / "run", "steps": 80, "tfx": False}
        return worldstep.run("scene", data=data, settings=settings, **options)

    def stop(*_):
        raise WorldstepError("stopped")

    with monkeypatch.context() as patch, pytest.raises(WorldstepError, match="stopped"):
        patch.setattr(train, "training_task", stop)
        run()
    monkeypatch.setattr(
        infer_actions, "complete", stop
    )  # so it must find the rounds that it finished
    metrics = run()
    assert metrics["splits"]["dev"]["acc_by_step"] == [100, 100]
    assert metrics["latent"]["solved"] == metrics["latent"]["episodes"] == 200
    assert "200 of 200 train episodes" in (tmp_path / "run/report.html").read_text()
    assert not list((tmp_path / "run/checkpoints").iterdir())
