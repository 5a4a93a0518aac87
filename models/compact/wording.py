"""Everyday English for the commands of gSCAN and its successors, as regular expressions.

The patterns spell every word in full, so that the words can be listed.
"""

from worldstep.data.worlds.gscan import ADVERBS, COLOURS, SHAPES, VERBS
from worldstep.data.worlds.reascan import BOX


def one_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


VERB, ADVERB = one_of(*VERBS), one_of(*ADVERBS)
_SIZE, _COLOUR = one_of("biggest", "smallest", "big", "small"), one_of(*COLOURS)
ADJECTIVE, NOUN = one_of(_SIZE, _COLOUR), one_of(*SHAPES, BOX, "object")
DETERMINER = one_of("the", "a", "an", "any", "some", "this", "that")
_SHARED = one_of("row", "column", "color", "shape", "size")
_DIRECTION = one_of("(?:north|south)(?: east| west)?", "east", "west")
_BESIDE = one_of("next to", f"{_DIRECTION} of", f"in the same {_SHARED} as")
RELATION = one_of(_BESIDE, "inside of")

# What a command must come to, once it has been reworded. A model refuses anything else.
_DESCRIBED = f"(?:a|the) (?:{_SIZE} (?:{_COLOUR} )?|{_COLOUR} (?:{_SIZE} )?)?"
_PHRASE = one_of("it", _DESCRIBED + NOUN)
_CLAUSE = one_of(f"{_BESIDE} {_PHRASE}", f"inside of {_DESCRIBED}{BOX}")
_CLAUSES = f"(?:that is )?{_CLAUSE}(?: (?:that is |and )?{_CLAUSE})*"
COMMAND = f"(?:walk to|push|pull) {_PHRASE}(?: {_CLAUSES})?(?: {ADVERB})?"

# Words that leave a command's meaning as it is, wherever they stand.
COURTESY = one_of(
    "please|kindly|thanks(?: a lot)?|thank you(?: very much)?|for me|if you (?:can|could|would)",
    "(?:can|could|would|will) you(?: mind)?|you (?:should|must|need to|have to)",
    "(?:i want|i need|i would like|i'd like) you to|let's|go ahead and|try to",
    "hello|hi|hey|okay|ok|robot|agent|right now|now|just|simply|also|again|directly|all the way",
)

_GO = "(?:walk|walking|go|going|move|moving|head|come|get|proceed|navigate|travel|step)"
_TO = "(?:over |up |back |across )?(?:to|towards|toward|onto)"
_OBJECT = f"(?:it|(?:{DETERMINER} )?(?:{ADJECTIVE} )*{NOUN})"
_ON_THE = "(?:to the |on the )?"

# Pairs of a pattern and what it means, which are applied in order.
SYNONYMS = (
    ("carefully|warily|with caution|with care", "cautiously"),
    ("hesitatingly|haltingly|reluctantly|with hesitation", "hesitantly"),
    ("(?:while )?(?:spinning|twirling)(?: around| round)?(?: as you go)?", "while spinning"),
    ("(?:while )?(?:zigzagging|zig zagging)|in a (?:zigzag|zig zag)", "while zigzagging"),
    (f"(?:zigzag|zig zag) {_TO}", "while zigzagging walk to"),
    (f"{_GO} ({ADVERB}) {_TO}", r"\1 walk to"),
    (f"{_GO} {_TO}|head for|make your way to|return to|approach|visit|reach|stand on", "walk to"),
    ("(?:go (?:and )?)?(?:push|pushing|shove|shoving)", "push"),
    ("(?:go (?:and )?)?(?:pull|pulling|drag|dragging|tug|haul|tow|yank)", "pull"),
    ("ball|disc|disk|sphere", "circle"),
    ("block|cube", "square"),
    (BOX, "square"),
    ("tube", "cylinder"),
    ("that one|this one|the same one", "it"),
    ("one|thing|item", "object"),
    ("large|huge|giant|bigger|larger", "big"),
    ("little|tiny|smaller", "small"),
    ("largest", "biggest"),
    ("tiniest", "smallest"),
    ("biggest|largest", "big"),
    ("smallest|tiniest", "small"),
    (f"(?:something|anything) ({ADJECTIVE})", r"\1 object"),
    (f"give ({_OBJECT}) a (push|pull)", r"\2 \1"),
    (f"(push {_OBJECT}) (?:away|forward|forwards)", r"\1"),
    (f"(pull {_OBJECT}) (?:backward|backwards)", r"\1"),
    ("beside|adjacent to", "next to"),
    ("(north|south)(east|west)", r"\1 \2"),
    ("above", "north of"),
    ("below|beneath|underneath|under", "south of"),
    (f"{_ON_THE}left of", "west of"),
    (f"{_ON_THE}right of", "east of"),
    (f"{_ON_THE}({_DIRECTION} of)", r"\1"),
    ("colour", "color"),
    (f"(?:(?:in|on|of|with|has) )?(?:the )?same ({_SHARED}) as", r"in the same \1 as"),
    (f"(?:inside of|inside|within|in) ((?:{DETERMINER} )?(?:{ADJECTIVE} )*{BOX})", r"inside of \1"),
    (f"(?:(?:that|which)(?: is|'s)?|is) ({RELATION})", r"\1"),
)
# What the patterns above join up or take apart.
COMPOUNDS = ("northeast", "northwest", "southeast", "southwest")

THEN = one_of("then", "after that", "afterwards", "finally", "lastly")
