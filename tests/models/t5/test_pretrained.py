import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from prepared import first_batch, records, untrained
from safetensors.numpy import save_file
from samples import wander
from tiny_t5 import PIECES, SIZES, SentenceT5, as_flax, vocabulary, weights, write_checkpoint

import worldstep
from worldstep import Episode, InputError, get_world
from worldstep.components.run.context import Records, RunContext
from worldstep.components.stages.train import training_task
from worldstep.data.worlds.codecs.graph_linearized import LinearizedCodec
from worldstep.data.worlds.codecs.linearized import canonical_in_any_spelling
from worldstep.models.saved.card import ModelCard
from worldstep.models.saved.export import export
from worldstep.models.t5.backbone import passes
from worldstep.models.t5.backbone.decoding import generate
from worldstep.models.t5.backbone.pretrained import empty_backbone, load_weights, tanh_gelu
from worldstep.models.t5.backbone.pretrained_files import PretrainedFiles
from worldstep.models.t5.backbone.word_pieces import word_pieces
from worldstep.models.t5.config import T5Config
from worldstep.models.training.input_pipeline import batches
from worldstep.models.training.optimizer import make_optimizer
from worldstep.models.training.steps import StepFunctions
from worldstep.pipeline.config.resolve import load_config

REFERENCE = json.loads((Path(__file__).parents[2] / "fixtures/t5_reference.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("t5"))


@pytest.fixture
def task(folder):
    return untrained(T5Config(pretrained=folder, max_input_tokens=400), "tangrams")


def loaded(source):
    checkpoint = PretrainedFiles(source)
    backbone = empty_backbone(checkpoint, dropout=0.0)
    load_weights(backbone, checkpoint)
    return backbone


def spelled(ids):
    return "".join(["", "</s>", "?", *PIECES][index] for index in ids).replace("▁", " ").strip()


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
@pytest.mark.slow
def test_logits_and_greedy_tokens_are_those_of_transformers(name):
    try:
        pieces = word_pieces(PretrainedFiles(name))
    except InputError as error:
        pytest.skip(str(error))
    backbone, expected = loaded(name), REFERENCE[name]
    tokens = [[*row, 1] for row in pieces.tokenize(REFERENCE["texts"]).to_list()]
    assert tokens == [[token for token in row if token] for row in expected["inputs"]]

    encoded = passes.encode(backbone, tf.constant(expected["inputs"]), False)
    logits = passes.teacher_force(
        backbone, encoded, tf.constant(expected["targets"]), False
    ).numpy()
    np.testing.assert_allclose(logits[:, :, :: REFERENCE["stride"]], expected["logits"], atol=1e-3)
    np.testing.assert_allclose(logits.max(axis=2), expected["largest"], atol=1e-3)
    assert generate(backbone, encoded, 12, stop=1)[0].numpy().tolist() == expected["greedy"]


@pytest.mark.parametrize("gated", [False, True])
def test_our_passes_equal_the_backbones_own(gated, tmp_path):
    backbone = loaded(write_checkpoint(tmp_path, gated))
    inputs, targets = np.array([[5, 9, 7, 1], [8, 1, 0, 0]]), np.array([[4, 6, 1], [7, 1, 0]])
    hidden = backbone(
        {
            "encoder_token_ids": inputs,
            "encoder_padding_mask": inputs > 0,
            "decoder_token_ids": np.array([[0, 4, 6], [0, 7, 1]]),
            "decoder_padding_mask": np.ones_like(targets),
        }
    )["decoder_sequence_output"].numpy()
    stored = weights(gated)
    head = stored["lm_head.weight"] if gated else stored["shared.weight"] / 8**0.5
    encoded = passes.encode(backbone, tf.constant(inputs), False)
    logits = passes.teacher_force(backbone, encoded, tf.constant(targets, tf.int32), False)
    np.testing.assert_allclose(logits, hidden @ head.T, atol=1e-4)


def test_the_activation_and_its_gradient_are_tanh_gelus():
    x = tf.linspace(-6.0, 6.0, 41)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ours, stock = tanh_gelu(x), tf.nn.gelu(x, approximate=True)
    np.testing.assert_allclose(ours, stock, atol=1e-5)
    np.testing.assert_allclose(tape.gradient(ours, x), tape.gradient(stock, x), atol=1e-5)


@pytest.mark.parametrize("layout", ["flax", "sharded", "float16"])
def test_other_layouts_give_the_same_weights(layout, tmp_path):
    source, stored = write_checkpoint(tmp_path), weights(gated=True)
    (tmp_path / "model.safetensors").unlink()
    if layout == "flax":
        (tmp_path / "flax_model.msgpack").write_bytes(as_flax(stored))
    elif layout == "float16":
        save_file({k: v.astype("f2") for k, v in stored.items()}, tmp_path / "model.safetensors")
    else:
        shard_of = {name: f"{name[0]}.safetensors" for name in stored}
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
        for shard in set(shard_of.values()):
            save_file({k: v for k, v in stored.items() if shard_of[k] == shard}, tmp_path / shard)
    found = PretrainedFiles(source).weights()
    assert found.keys() == stored.keys()
    for name, value in stored.items():
        np.testing.assert_allclose(found[name], value, atol=2e-3 * (layout == "float16"))


@pytest.mark.parametrize(
    ("changes", "damaged", "cause"),
    [
        ({"model_type": "bert"}, None, "a bert model, not T5"),
        ({"num_decoder_layers": 3}, None, "cannot have num_decoder_layers = 3"),
        ({"d_ff": 12}, None, r"DenseReluDense.wo.weight does not have config.json's sizes"),
        ({"eos_token_id": 0}, None, "pad_token_id and eos_token_id are both 0"),
        ({"pad_token_id": -1}, None, "pad_token_id, -1, is not one token's id"),
        ({}, "model.safetensors", "the weights are damaged"),
        ({}, "config.json", "config.json is malformed"),
    ],
)
def test_a_bad_checkpoint_is_refused_by_name(changes, damaged, cause, tmp_path):
    source = write_checkpoint(tmp_path, **changes)
    if damaged:
        (tmp_path / damaged).write_bytes((tmp_path / damaged).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"^{source}: .*{cause}"):
        loaded(source)


def logits_of(source, words="swap the figure"):
    """Returns the logits of the end of the text, and of each word, when T5 echoes a padded text."""
    ids = word_pieces(PretrainedFiles(source)).tokenize(words).numpy().tolist()
    backbone, tokens = loaded(source), tf.constant([[*ids, 1, 0]])
    logits = passes.teacher_force(backbone, passes.encode(backbone, tokens, False), tokens, False)
    return logits.numpy()[0][:, [1, *ids]]


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("pad", [2, 40, SIZES["vocab_size"] - 2])
def test_a_checkpoints_own_token_ids_give_the_same_model(gated, pad, tmp_path):
    """The second checkpoint is the first, with its unknown token at 0 and its end at 5."""
    usual = write_checkpoint(tmp_path / "usual", gated)
    other = write_checkpoint(tmp_path / "other", gated, pad_token_id=pad, eos_token_id=5)
    order = list(range(SIZES["vocab_size"]))
    for first, second in ((0, 2), (2, pad), (1, 5)):
        order[first], order[second] = order[second], order[first]
    stored = weights(gated)
    stored |= {name: stored[name][order] for name in stored if name.startswith(("shared", "lm_"))}
    save_file(stored, f"{other}/model.safetensors")
    Path(other, "spiece.model").write_bytes(vocabulary(order[: 3 + len(PIECES)]))
    np.testing.assert_allclose(logits_of(other, "swap b"), logits_of(usual, "swap b"), atol=1e-5)
    assert word_pieces(PretrainedFiles(other)).tokenize("!").numpy()[-1] == 2


@pytest.mark.parametrize("kept_as", ["shared", "decoder.embed_tokens", "lm_head"])
def test_tied_but_unscaled_outputs(kept_as, tmp_path):
    scaled = write_checkpoint(tmp_path / "scaled", gated=False)
    plain = write_checkpoint(tmp_path / "plain", gated=False, scale_decoder_outputs=False)
    stored = weights(gated=False)
    stored[f"{kept_as}.weight"] = stored.pop("shared.weight")
    save_file(stored, f"{plain}/model.safetensors")
    np.testing.assert_allclose(logits_of(plain), logits_of(scaled) * 8**0.5, atol=1e-4)


def test_decoding_starts_from_the_checkpoints_own_token(tmp_path):
    backbone = loaded(write_checkpoint(tmp_path / "usual", gated=False))
    inputs, other = tf.constant([[5, 9, 1]]), {"decoder_start_token_id": 7}
    ids = {"encoder_token_ids": inputs, "decoder_token_ids": tf.constant([[7]])}
    masks = {"encoder_padding_mask": inputs > 0, "decoder_padding_mask": tf.constant([[1]])}
    hidden = backbone(ids | masks)["decoder_sequence_output"].numpy()
    own = loaded(write_checkpoint(tmp_path / "other", gated=False, **other))
    logits = passes.teacher_force(own, passes.encode(own, inputs, False), inputs[:, :1], False)
    np.testing.assert_allclose(logits, hidden @ weights(False)["shared.weight"].T / 8**0.5, 0, 1e-4)


@pytest.mark.parametrize(
    ("name", "state", "text"),
    [
        ("tangrams", "1:2 2:1 3:4", "1: two, 2: one, 3: four"),
        ("tangrams", "", ""),
        (
            "alchemy",
            "1:og 2:_ 3:_ 4:_ 5:_ 6:_ 7:bbbb",
            "1: orange green empty empty, "
            + "".join(f"{beaker}: empty empty empty empty, " for beaker in range(2, 7))
            + "7: brown brown brown brown",
        ),
    ],
)
def test_the_papers_state_text(name, state, text):
    world = get_world(name)
    assert LinearizedCodec(world, world.layout).format(world.parse(state)[None])[0] == text


@pytest.mark.parametrize("name", ["alchemy", "scene", "tangrams"])
def test_states_survive_words_and_pieces(name, folder):
    world, states = get_world(name), wander(name)[1]
    text = untrained(T5Config(pretrained=folder), name).text
    tokens = text.target(tf.constant(states))
    parsed, parses = text.parse(tokens)
    np.testing.assert_array_equal(parsed, states)
    assert parses.numpy().all()
    for row, state in list(zip(tokens.numpy(), states, strict=True))[:20]:
        written = spelled(row).removesuffix("</s>")
        assert canonical_in_any_spelling(world, written) == world.format(state)


def test_text_that_is_not_a_state_is_flagged(task):
    texts = ["1: two, 2: one", "2: two", "1: two one", "1: five", "1: two,", "1: empty", "the"]
    rows = [[*row, 1] for row in task.text.resource.tokenize(texts).to_list()]
    rows += [rows[0][:-1], [*rows[0][:-1], SIZES["vocab_size"] - 1, 1]]  # no end; no such piece
    parses = task.text.parse(tf.ragged.constant(rows).to_tensor())[1]
    assert parses.numpy().tolist() == [True] + [False] * 8


def test_a_step_reads_the_papers_input(task):
    state = tf.constant(task.world.parse("1:3 2:0")[None])
    said = tf.constant([["swap them", "", "undo that", "not yet"]])
    (ids,) = task.text.inputs(state, said, tf.constant([[0, 2]], tf.int64)).to_list()
    assert spelled(ids) == "1: three, 2: zero Instruction 1: swap them Instruction 2: undo that</s>"
    assert task.text.input_lengths(state, said)[0, 2] == len(ids)


def test_bfloat16_stays_near_float32(task, folder):
    batch = first_batch(task, "tangrams", size=2)
    rough = untrained(T5Config(pretrained=folder, precision="bfloat16"), "tangrams")
    exact, near = (each.forward(batch, False).logits.numpy() for each in (task, rough))
    assert 0 < abs(exact - near).mean() < 0.05


@pytest.mark.slow
def test_a_long_input_is_refused_in_training_and_in_serving(task, folder, tmp_path):
    task.check_records(records("tangrams")[0])
    short = untrained(T5Config(pretrained=folder, max_input_tokens=60), "tangrams")
    with pytest.raises(
        InputError, match=r"episode 'synthetic-\S+' of \w+ is \d+ tokens long, .* 60"
    ):
        short.check_records(records("tangrams")[0])

    export(short, str(tmp_path))
    ModelCard("0", "test", "none", "tangrams", False, [], 8, 60).save(str(tmp_path))
    follower = worldstep.load(tmp_path)
    # The state takes 4 pieces, "Instruction 1:" 4 more, and the end 1.
    fits, long = (Episode(str(n), "tangrams", "1:0", ["swap " * n]) for n in (51, 52))
    assert len(follower.predict([fits])[0].states) == 1
    with pytest.raises(InputError, match=r"episode '52': .* more than the 60 tokens"):
        follower.predict([fits, long])


@pytest.mark.slow
def test_the_paper_preset_takes_a_step_at_its_full_size(tmp_path):
    """flan-t5-base has the sizes and the vocabulary of the paper's checkpoint."""
    tf.saved_model.save(SentenceT5(), str(tmp_path / "st5"))
    small = {"model.pretrained": "google/flan-t5-base", "model.random_weights": True}
    small |= {"contrastive": True, "contrast.encoder": str(tmp_path / "st5"), "train.batch_size": 2}
    config, root = load_config("tangrams-t5-paper", small), records("tangrams", "final")[0]
    strategy = tf.distribute.get_strategy()
    task = training_task(RunContext(config), Records.load(root))
    assert task.served.count_params() == 247_577_856

    found = batches(task, root, "train", config.train, 0)
    step_functions = StepFunctions(
        task, make_optimizer(task, config.train), strategy, found.element_spec, config.train
    )
    kernel = task.backbone.encoder_transformer_layers[0].input_projector.kernel
    before, sums = kernel.numpy(), step_functions.train(next(iter(found)))
    assert (sums["examples"], sums["pairs"]) == (2, 5)
    # Adafactor moves a weight by the rate times the weight's own scale.
    assert np.std(kernel.numpy() - before) == pytest.approx(1e-4 * before.std(), rel=0.05)
    assert all(np.isfinite(weight).all() for weight in task.network.get_weights())
