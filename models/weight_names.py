"""Names for a network's variables that are the same in every process, to store them by.

A name is the path of layer names down to the variable, as in `pointer/slots_0/query/kernel`.
Keras's own `path` will not do: it depends on where a layer was built, and need not be unique.
To rename a layer or a weight is to change the stored format.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import keras

Named = dict[str, "keras.Variable"]

# A checkpoint has this before the name of each weight that the export leaves out.
TRAINING_ONLY = "training_only/"


def named_weights(layer: "keras.Layer") -> Named:
    """Returns `layer.weights`, in their order."""
    return _named(layer, layer.weights)


def named_seeds(layer: "keras.Layer") -> Named:
    """Returns the states of the layer's random generators, such as dropout's."""
    weights = set(map(id, layer.weights))
    return _named(layer, [variable for variable in layer.variables if id(variable) not in weights])


def training_weights(network: "keras.Layer", served: "keras.Layer") -> Named:
    """Returns a network's weights. Those of its part `served` are named as they are in that."""
    known = {id(weight): name for name, weight in named_weights(served).items()}
    found = named_weights(network).items()
    return {known.get(id(weight), TRAINING_ONLY + name): weight for name, weight in found}


def _named(layer: "keras.Layer", wanted: Sequence["keras.Variable"]) -> Named:
    names: dict[int, str] = {}
    for name, variable in _paths(layer):
        names.setdefault(id(variable), name)  # A shared weight has the first of its paths.
    return {names[id(variable)]: variable for variable in wanted}


def _paths(layer: "keras.Layer") -> Iterator[tuple[str, "keras.Variable"]]:
    own = layer._trainable_variables + layer._non_trainable_variables
    own += [generator.state for generator in layer._seed_generators]
    yield from _told_apart([(_given_name(v.name, "variable"), v) for v in own])
    parts = [(_given_name(part.name, type(part).__name__), part) for part in layer._layers]
    for prefix, part in _told_apart(parts):
        yield from ((f"{prefix}/{name}", variable) for name, variable in _paths(part))


def _given_name(name: str, kind: str) -> str:
    """Drops the number from a name such as `dense_7`, which counts a whole process's layers."""
    stem = re.sub(r"_[0-9]+$", "", name)
    return stem if stem.replace("_", "") == kind.replace("_", "").lower() else name


def _told_apart(siblings: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen: Counter[str] = Counter()
    for name, sibling in siblings:
        yield f"{name}#{seen[name]}" if seen[name] else name, sibling
        seen[name] += 1
