import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from prepared import CONTRAST, contrastive, fitted, records
from tiny_t5 import SentenceT5, write_checkpoint

from worldstep import Episode, InputError
from worldstep.components.stages.preprocess import Preparation, write_shards
from worldstep.data.datasets.parts import Chunk
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.config import ContrastConfig
from worldstep.models.t5.paper.contrastive import sentence_encoder
from worldstep.models.t5.paper.contrastive.layer import Contrastive, Sentences
from worldstep.models.t5.paper.contrastive.sentence_encoder import embed
from worldstep.models.training.config import TrainConfig
from worldstep.models.training.input_pipeline import batches

SAID = ["swap the ends", "drop the last", "swap them"]
STATES = ["1:2 2:1 3:0", "1:2 2:1", "1:1 2:2"]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def perceptron(model, inputs):
    first, first_bias, second, second_bias = model.get_weights()
    return np.maximum(inputs @ first + first_bias, 0) @ second + second_bias


def batch_of(folder, states, supervision, config=CONTRAST):
    episodes = [Episode("e", "tangrams", "1:0 2:1 3:2", SAID, states)]
    places = Preparation("tangrams", supervision, 0, str(folder), f"{folder}/questions")
    manifest = write_shards(Chunk("train", 0, episodes), places)
    write_shards(Chunk("dev", 0, episodes), places)
    task = contrastive(replace(config, every=1), "tangrams", str(folder), manifest)
    found = batches(task, str(folder), "dev", TrainConfig(batch_size=1), 0)
    return task, task.across_replicas(list(found)[-1])


@pytest.mark.parametrize("hard", [False, True])
def test_the_loss_is_the_papers(hard):
    layer = Contrastive(replace(CONTRAST, hard_negatives=hard, reconstruction=1.0), 4, 6, 5)
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=(2, 3, 8)).astype("f4")
    said, ids = rng.normal(size=(5, 5)).astype("f4"), np.array([7, 8, 9, 7, -1], "i4")
    said[3] = said[0]
    found = layer(before, after, Sentences(said[:3], ids[:3]), Sentences(said, ids))

    def change(a, b):
        return unit(perceptron(layer.compare, np.concatenate([a, b, abs(a - b), a * b])))

    rivals = [[1, 2], [0, 2, 3], [0, 1, 3]]  # never padding, nor the same sentence again
    for row, (a, b) in enumerate(zip(before, after, strict=True)):
        cosines = list(unit(said[[row, *rivals[row]]]) @ change(a, b))
        assert bool(found.right[row]) == (np.argmax(cosines) == 0)
        cosines += [unit(said[row]) @ other for other in (change(b, a), change(a, a))] * hard
        odds = np.exp(np.array(cosines) / 0.5)
        assert float(found.loss[row]) == pytest.approx(-np.log(odds[0] / odds.sum()), rel=1e-4)
        restored = perceptron(layer.restore, np.concatenate([a, change(a, b)]))
        assert float(found.reconstruction[row]) == pytest.approx(np.mean((restored - b) ** 2), 1e-4)


def test_a_states_vector_knows_order_and_ignores_padding():
    layer, embedding = Contrastive(CONTRAST, 4, 6, 5), tf.random.stateless_normal([9, 6], [0, 0])
    tokens = tf.constant([[3, 4, 5, 6], [3, 4, 7, 8], [4, 3, 5, 6]])
    mask = tf.constant([[True, True, False, False]] * 3)
    first, padded, swapped = layer.states(tf.one_hot(tokens, 9), mask, embedding).numpy()
    np.testing.assert_allclose(first, padded, atol=1e-5)
    assert abs(first - swapped).max() > 1e-2


@pytest.mark.parametrize("supervision", ["all", "final"])
@pytest.mark.slow
def test_each_turn_pairs_the_states_on_either_side(supervision, tmp_path):
    """Worked out one step at a time: gold tokens where labelled, and else the model's own."""
    task, batch = batch_of(tmp_path, STATES, supervision)
    first = tf.constant(task.world.parse("1:0 2:1 3:2")[None])
    embedding = task.backbone.token_embedding.embeddings.value
    tokens = task.text.target(first)
    vectors = [task.layer.states(tf.one_hot(tokens, len(task.words) + 1), tokens > 0, embedding)]
    for turn, state in enumerate(STATES):
        inputs = task.text.inputs(first, tf.constant([SAID]), tf.constant([[0, turn]], tf.int64))
        encoded = passes.encode(task.backbone, inputs.to_tensor(), False)
        tokens = task.text.target(tf.constant(task.world.parse(state)[None]))
        predicted = tf.one_hot(tokens, len(task.words) + 1)
        if supervision == "final" and turn < 2:
            tokens = task.generate(encoded)[0]
            predicted = tf.nn.softmax(passes.teacher_force(task.backbone, encoded, tokens, False))
        vectors.append(task.layer.states(predicted, tokens > 0, embedding))
    said = Sentences(batch["vectors"][0], batch["said"][0])
    expected = task.layer(tf.concat(vectors[:-1], 0), tf.concat(vectors[1:], 0), said, said).loss

    sums = task.forward_with_metrics(batch, False)[1]
    assert batch["said"].numpy().tolist() == [[2, 1, 0]]  # sorted by length, then as text
    assert sums["pairs"] == 3
    assert float(sums["contrastive_loss"]) == pytest.approx(float(sum(expected)), rel=1e-4)
    # Five target tokens: the step divides by those, and leaves the mean over pairs.
    assert float(sums["penalty"]) / 5 == pytest.approx(float(sum(expected)) / 3, rel=1e-4)


@pytest.mark.slow
def test_its_gradient_reaches_t5_and_no_withheld_state_is_read(tmp_path):
    found = []
    for name, states in (("honest", STATES), ("corrupt", ["1:4", "", STATES[2]])):
        tf.random.set_seed(0)
        task, batch = batch_of(tmp_path / name, states, "final")
        if found:
            task.network.set_weights(found[0][0])
        with tf.GradientTape() as tape:
            loss = task.forward_with_metrics(batch, True)[1]["contrastive_loss"]
        gradients = tape.gradient(loss, [v.value for v in task.backbone.trainable_variables])
        found.append((task.network.get_weights(), [tf.convert_to_tensor(g) for g in gradients]))
        assert not batch["known"][:, 1:].numpy().any()
    for honest, corrupt in zip(found[0][1], found[1][1], strict=True):
        assert honest.numpy().any()
        np.testing.assert_array_equal(honest, corrupt)


@pytest.mark.slow
def test_colours_keep_their_names_where_an_instructions_vector_is_used():
    task = contrastive(CONTRAST, "alchemy", *records("alchemy"))
    batch = next(iter(batches(task, records("alchemy")[0], "dev", TrainConfig(batch_size=8), 0)))
    renamed = task.augment(batch, tf.constant([1, 2], tf.int64))
    same = (renamed["inputs"] == batch["inputs"]).numpy().all(axis=1)
    assert same.tolist() == [True, False] * 4
    np.testing.assert_array_equal(renamed["known"][:, 0, :9], renamed["inputs"][:, :9])


def test_a_hub_module_is_called_once_and_cached(tmp_path, monkeypatch):
    tf.saved_model.save(SentenceT5(), module := str(tmp_path / "st5"))
    assert embed(["a", "bcd"], module).vectors.tolist() == [[1, -1], [3, -3]]
    monkeypatch.setattr(
        sentence_encoder, "_from_hub", lambda _: lambda new: tf.zeros([len(new), 2])
    )
    assert embed(["bcd", "new", "a"], module).vectors.tolist() == [[3, -3], [0, 0], [1, -1]]


@pytest.mark.slow
def test_sentence_t5_gives_the_vectors_of_its_own_library():
    expected = json.loads(
        (Path(__file__).parents[2] / "fixtures/sentence_t5_reference.json").read_text()
    )
    assert expected["model"] == ContrastConfig().encoder
    try:
        PretrainedFiles(expected["model"]).vocabulary()
    except InputError as error:
        pytest.skip(str(error))
    found = embed(expected["texts"], expected["model"]).vectors
    np.testing.assert_allclose(found[:, :: expected["stride"]], expected["vectors"], atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-5)


@pytest.mark.slow
def test_the_loss_starts_late_and_no_earlier_weights_are_kept(tmp_path):
    task = contrastive(replace(CONTRAST, start=0.5), "tangrams", *records("tangrams"))
    # Without learning, every validation is as good as the first.
    config = TrainConfig(
        steps=4, batch_size=4, validate_every=1, validation_limit=4, learning_rate=0
    )
    history = fitted(task, "tangrams", config, tmp_path)
    for curve in (history.train, history.dev):
        assert ["matching" in point for point in curve] == [False, False, True, True]
    assert history.best_step == 3


def test_no_other_encoder_stands_in_for_an_unreachable_one(monkeypatch):
    def refuse(handle):
        raise OSError("no route")

    monkeypatch.setattr(sentence_encoder._import_hub(), "load", refuse)
    with pytest.raises(InputError, match=r"^https://hub.invalid/a: .*\(no route\). Set contrast"):
        embed(["a"], "https://hub.invalid/a")


def test_mean_pooling_leaves_out_padding_and_follows_the_folders_contents(tmp_path):
    source = write_checkpoint(tmp_path)
    alone, together = embed(["swap"], source), embed(["swap", "swap the first figure"], source)
    np.testing.assert_allclose(alone.vectors[0], together.vectors[0], atol=1e-5)
    write_checkpoint(tmp_path, gated=False)
    assert abs(embed(["swap"], source).vectors - alone.vectors).max() > 0.01
