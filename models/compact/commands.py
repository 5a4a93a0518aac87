"""Rewords commands into those that a grid policy was trained on, inside the graph.

A command is followed only if every one of its words has a place in the grammar. So nonsense,
questions and negation are refused without being listed, and no word is ever passed over.
"""

import re
from collections.abc import Collection, Iterable

import tensorflow as tf
import tensorflow_text as text

from worldstep.data.records.tokenizer import split_words
from worldstep.data.worlds.codecs.graph import string_table
from worldstep.models.compact import wording
from worldstep.models.compact.wording import ADJECTIVE, ADVERB, DETERMINER, NOUN, RELATION, VERB

MAX_STEPS = 10  # in one instruction

_CAN = "It can walk to, push or pull an object, as in 'push the red circle'."
_TOO_MANY = f"The model follows at most {MAX_STEPS} commands in one instruction."
_NOTHING_LEFT = (
    "object"  # stands for an instruction without a command, since a blank one is padding
)
_WORD_SHOWN = 40  # characters

Rules = Iterable[tuple[str, str]]  # each a pattern, and its replacement

# A comma stands for any pause. A symbol stays, as it may be meant as a word.
_PUNCTUATION = (
    (r"\x{2019}", "'"),
    (r"(\pL)[,](\pL)", r"\1 \2"),  # as the benchmarks' files join words
    (r"(\pL)[,](\pL)", r"\1 \2"),  # Matches cannot overlap, so "to,a,red" takes two passes.
    (r"[,.;:!?\n]+", " , "),
    (r"&", " and "),
    (r"[^\pL\pM\pN\pS',]+|`|\B'|'\B", " "),
)
_OPENING = f"((?:{ADVERB} )?{VERB})"
_JOINTS = (
    (r"^(?:, |and |so )*(?:first )?(?:, )*", ""),
    (rf"\b(?:and (?:, )*)?{wording.THEN}\b(?: ,)*", "then"),
    (rf"(^|\bthen )({ADVERB})(?: ,)+ ({VERB})", r"\1\2 \3"),
    (rf"(?:(?:\band|\bnext|,) )+{_OPENING}\b", r"then \1"),
    (r" ?,", ""),
    (r"\bthen(?: then)+\b", "then"),
    (r"^ ?then | then$", ""),
)


def _words_in(*patterns: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub(r"\\.", " ", " ".join(patterns))))


def fits_grammar(vocabulary: Collection[str]) -> bool:
    """Whether the grammar has all of a model's words, and those are enough for a command."""
    needed = (_words_in(part) for part in (VERB, "a the", NOUN))
    return {*vocabulary} <= _words_in(wording.COMMAND) and all(x & {*vocabulary} for x in needed)


class Commands:
    """Reads commands for a model that knows `vocabulary`, in which a phrase is several words.

    Attributes:
        words: Every word that it can make use of, in order.
        table: The resource that an export must store.
    """

    def __init__(self, vocabulary: Collection[str]) -> None:
        known = {*vocabulary}
        # A word that the model has learned keeps its meaning: "box" is a square only without boxes.
        synonyms = [
            (pattern, meaning)
            for pattern, meaning in wording.SYNONYMS
            if _words_in(meaning) <= known and pattern.split("|")[0] not in known
        ]
        self._synonyms = [(rf"\b(?:{pattern})\b", meaning) for pattern, meaning in synonyms]
        article = "the" if "the" in known else "a"
        self._in_step = [
            (f"^({ADVERB}) (.*)", r"\2 \1"),
            (rf"\b(?:{DETERMINER} )?((?:{ADJECTIVE} )*{NOUN})\b", rf"{article} \1"),
        ]
        if {"that", "is"} <= known:
            self._in_step.append((rf"\b({NOUN}|it) ({RELATION})", r"\1 that is \2"))
        patterns = [pattern for pattern, _ in (*synonyms, *_JOINTS)]
        compounds = wording.COMPOUNDS if "north" in known else ()
        mentioned = _words_in(*patterns, wording.COURTESY, DETERMINER, *compounds)
        self.words = sorted(known | mentioned - _words_in(ADVERB, RELATION) | {"the", "next"})
        self.table = string_table(dict.fromkeys(known | _words_in(DETERMINER), 1), missing=0)

    def split(self, instructions: tf.Tensor) -> tf.RaggedTensor:
        """Turns string[n] into [n, steps]. Only a blank instruction gives a blank step."""
        distinct, which = tf.unique(instructions)
        folded = text.case_fold_utf8(text.coerce_to_structurally_valid_utf8(distinct))
        plain = _rewritten(folded, [*_PUNCTUATION, (" +", " "), (rf"\b{wording.COURTESY}\b", "")])
        joined = _rewritten(_rewritten(_rewritten(plain, [(" +", " ")]), self._synonyms), _JOINTS)
        joined = tf.where((joined == "") & (distinct != ""), _NOTHING_LEFT, joined)
        is_long = tf.strings.regex_full_match(joined, f"(?:.* then ){{{MAX_STEPS}}}.*")
        marked = tf.where(is_long, joined, tf.strings.regex_replace(joined, " then ", ";"))
        steps = tf.strings.split(marked, ";").with_row_splits_dtype(tf.int32)
        return tf.gather(steps.with_values(_rewritten(steps.values, self._in_step)), which)

    def objections(self, steps: tf.Tensor) -> tf.Tensor:
        """Says why each of `split`'s steps, string[n], is no command, or gives "" for it."""
        steps, which = tf.unique(steps)
        word = _first_unknown(tf.strings.split(steps), self.table)
        reasons = tf.where(word == "", f"The model cannot make a command of this. {_CAN}", "")
        reasons += tf.where(word == "", "", "The model cannot follow '" + word + f"' here. {_CAN}")
        reasons = tf.where(tf.strings.regex_full_match(steps, ".* then .*"), _TOO_MANY, reasons)
        is_command = tf.strings.regex_full_match(steps, wording.COMMAND) & (word == "")
        return tf.gather(tf.where(is_command, "", reasons), which)


class KnownWords:
    """Stands in for `Commands` where training had wording of its own. It checks only the words."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        self.words = sorted({*vocabulary, "a", "an", "the"})
        self.table = string_table(dict.fromkeys(self.words, 1), missing=0)

    def split(self, instructions: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_lengths(instructions, tf.ones_like(instructions, tf.int32))

    def objections(self, steps: tf.Tensor) -> tf.Tensor:
        words = split_words(steps, ())
        word = _first_unknown(words, self.table)
        reasons = tf.where(word == "", "", "The model does not know the word '" + word + "'.")
        return tf.where(words.row_lengths() > 0, reasons, "The instruction has no words.")


def _rewritten(texts: tf.Tensor, rules: Rules) -> tf.Tensor:
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.strip(texts)


def _first_unknown(words: tf.RaggedTensor, known: tf.lookup.StaticHashTable) -> tf.Tensor:
    """Returns each row's first word that is not in the table, or ""."""
    count = tf.size(words.values)
    place = tf.where(known.lookup(words.values) == 0, tf.range(count), count)
    first = tf.math.unsorted_segment_min(place, words.value_rowids(), words.nrows())
    word = tf.gather(tf.pad(words.values, [[0, 1]], constant_values=""), tf.minimum(first, count))
    return tf.strings.regex_replace(word, f"^(.{{{_WORD_SHOWN}}}).+", r"\1...")
