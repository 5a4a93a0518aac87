"""An assistant that asks for whatever its form still lacks, and checks what it is unsure of.

    python examples/booking_assistant.py [MODEL]

MODEL is the folder of a run whose schema has required fields. The default is the shipped `woz`.
"""

import json
import sys

import worldstep

QUESTIONS = {
    "food": "What kind of food would you like?",
    "area": "Which part of town would you like?",
    "price range": "What price range would you like?",
}
SURE_ENOUGH = 0.6


def ask(question: str) -> str:
    sys.stdout.write(f"{question}\n")
    return input("> ")


def agrees(question: str) -> bool:
    return ask(f"{question} (yes or no)").strip().lower().startswith("y")


def main(model: str = "woz") -> None:
    tracker = worldstep.load(model)
    assert isinstance(tracker, worldstep.Tracker), f"{model} does not fill in forms"
    session, question = tracker.session(), "Hello. What can I do for you?"
    while True:
        before = session.state
        update = session.say(ask(question), assistant=question)
        heard = [f"{c['field']}: {json.dumps(c['value'])}" for c in update.changes]
        unsure = any(change["confidence"] < SURE_ENOUGH for change in update.changes)
        if unsure and not agrees(f"Did you mean {', '.join(heard)}?"):
            session.state = before  # The caller may edit the form between turns.
        if not session.missing:
            break
        field = session.missing[0]
        question = QUESTIONS.get(field, f"What {field.replace('_', ' ')} would you like?")
    sys.stdout.write(f"Thank you. I have: {json.dumps(session.state, ensure_ascii=False)}\n")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (EOFError, KeyboardInterrupt):
        sys.exit("Goodbye.")
