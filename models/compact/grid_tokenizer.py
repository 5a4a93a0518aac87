"""The grid policies' tokenizer, which adds a few words that need no training."""

from collections.abc import Mapping, Sequence

from worldstep.data.records.tokenizer import Tokenizer
from worldstep.data.worlds.codecs.graph import string_table

# Their ids follow the unknown word's, so they have no rows in the weights.
BUILT_IN = ("it", "object", "biggest", "smallest")


class GridTokenizer(Tokenizer):
    """A built-in word that occurs in training is learned like any other."""

    def __init__(self, counts: Mapping[str, int], phrases: Sequence[str]) -> None:
        super().__init__(counts, phrases)
        self.counts = [counts.get(word, 0) for word in self.words]
        built_in = {word: index for index, word in enumerate(BUILT_IN, self.unknown + 1)}
        self.table = string_table(built_in | self.ids, missing=self.unknown)
