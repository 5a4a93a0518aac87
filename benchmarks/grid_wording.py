"""Wording for grid_commands.py, written by a language model. No model is trained on any of it.

In a template, {command} is a benchmark's command, {verb} is its verb, and {object} is the rest.
"""

OFF_TOPIC = (
    "asdfghjkl", "🙂", "👉🔴", "???", "1234", "turn left", "turn around", "walk", "push", "stay",
    "go north", "walk three steps forward", "what is the weather today", "tell me a joke",
    "make me a sandwich", "hello", "thanks", "please", "who are you?", "SELECT * FROM users",
    "pousse le cercle rouge", "推红色的圆", "walk the dog", "push your luck",
    "pull yourself together",
    "circle back tomorrow", "red", "big red square", "square the circle", "the circle is red",
    "push pull walk", "to a the walk circle", "where is {object}?", "did you {command}?",
    "why would you {command}", "how big is {object}", "I like {object}", "{object}",
    "my sister told me about {object}", "walk away from {object}", "walk around {object}",
)  # fmt: skip

NEGATED = (
    "don't {command}", "do not {command}", "Please don\u2019t {command}.", "dont {command}",
    "never {command}", "you must not {command}", "you shouldn't {command}", "no need to {command}",
    "under no circumstances {command}", "I forbid you to {command}", "refuse to {command}",
    "I'd rather you didn't {command}", "try not to {command}", "can you not {command}?",
    "{command}? No.", "{command}, not!", "{command}, actually never mind", "stop, don't {command}",
    "{verb} anything but {object}", "{verb} anything except {object}", "leave {object} alone",
    "avoid {object}", "keep away from {object}", "{object} stays", "it would be bad to {command}",
    "❌ {command}", "let's not {command}", "{command} only if it is raining",
)  # fmt: skip

# Each word takes the place of a word of that kind.
UNKNOWN = {
    ("walk to", "push", "pull"): ("lift", "paint", "kick", "rotate", "throw", "pish", "move"),
    ("red", "green", "yellow", "blue"): ("purple", "orange", "black", "pink", "reed", "🟣"),
    ("circle", "square", "cylinder"): ("triangle", "star", "hexagon", "cone", "banana", "circus"),
}  # fmt: skip

# These leave the meaning as it is. Some are beyond the models, which should then refuse.
POLITE = (
    "please {command}", "{command}, please.", "Could you {command}?", "Now {command}!",
    "Can you please {command} for me?", "I want you to {command}.", "OK, {command}. Thanks!",
    "Would you kindly {command}", "go ahead and {command}", "Next, {command}",
    "be a dear and {command}", "your task is to {command}",
)  # fmt: skip
SYNONYMS = {
    "walk to": ("go to", "move to", "head towards", "approach", "walk over to", "stroll to"),
    "push": ("shove", "go and push", "nudge"),
    "pull": ("drag", "tug", "haul"),
    "big": ("large", "huge"),
    "small": ("little", "tiny"),
    "cautiously": ("carefully",),
    "next to": ("beside",),
    "that is": ("which is", "that's"),
    "color": ("colour",),
}
JOINTS = (" then ", ", then ", " and then ", " and ", ". ", ". After that, ", "; ")
