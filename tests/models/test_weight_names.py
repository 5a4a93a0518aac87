import keras
import numpy as np
import pytest
from prepared import CONTRAST, NAVIGATOR, POINTER, RECURSIVE, T5, untrained

from worldstep import InputError
from worldstep.models.training.checkpoints import Checkpoint, values_of
from worldstep.models.training.warm_start import load_earlier_weights
from worldstep.models.weight_names import named_seeds, named_weights, training_weights


class Pair(keras.Layer):
    def __init__(self):
        super().__init__()
        self.scale = self.add_weight(())
        self.parts = [keras.layers.Dense(1, use_bias=False, name=x) for x in (None, "out_1", None)]
        self.dropout = keras.layers.Dropout(0.5)
        for part in self.parts:
            part.build([1])


def test_names_do_not_count_the_layers_that_came_before():
    for pair in Pair(), Pair():
        names = ["variable", "dense/kernel", "out_1/kernel", "dense#1/kernel"]
        assert list(named_weights(pair)) == names
        assert named_weights(pair)["dense#1/kernel"] is pair.parts[2].kernel
        assert list(named_seeds(pair)) == ["dropout/seed_generator_state"]


@pytest.mark.parametrize(
    ("config", "dataset"),
    [(RECURSIVE, "gscan"), (NAVIGATOR, "gscan"), (POINTER, "tangrams"), (T5, "tangrams")],
)
def test_each_weight_of_a_model_has_one_lasting_name(config, dataset):
    first, second = (untrained(config, dataset).network for _ in range(2))
    assert list(named_weights(first)) == list(named_weights(second))
    assert list(named_seeds(first)) == list(named_seeds(second))
    assert len(named_weights(first)) == len(first.weights)


def test_a_warm_start_goes_by_name_and_skips_what_only_training_uses(tmp_path):
    source, task = untrained(CONTRAST, "tangrams"), untrained(T5, "tangrams")
    for weight in source.network.weights:
        weight.assign_add(np.ones(weight.shape))
    stored = values_of(training_weights(source.network, source.served))
    assert len(stored) > len(task.served.weights)

    def start_from(weights):
        Checkpoint({"words": source.words}, {"weights": weights}).save(f"{tmp_path}/step-1.npz")
        load_earlier_weights(task, f"{tmp_path}/step-1.npz")

    start_from(dict(reversed(stored.items())))
    for ours, theirs in zip(task.served.get_weights(), source.served.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    with pytest.raises(InputError, match="another kind or size of model: it has the weight extra"):
        start_from(stored | {"extra": np.zeros(1)})
    del stored["token_embedding/embeddings"]
    with pytest.raises(InputError, match="it lacks the weight token_embedding/embeddings"):
        start_from(stored)
