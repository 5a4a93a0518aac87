"""An assistant that asks for whatever its form still lacks, and checks what it is unsure of.

    python examples/booking_assistant.py [MODEL]

MODEL is a run's folder, such as runs/form. The default is the shipped restaurant finder.
"""

import json
import sys

import worldstep

QUESTIONS = {
    "food": "What kind of food would you like?",
    "area": "Which part of town would you like?",
    "price range": "What price range would you like?",
    "restaurant": "Which restaurant would you like?",
    "party_size": "For how many people?",
    "guest.name": "What name is the booking under?",
}
SURE_ENOUGH = 0.6


def ask(question: str) -> str:
    sys.stdout.write(f"{question}\n")
    return input("> ")


def main(model: str = "woz") -> None:
    tracker = worldstep.load(model)
    assert isinstance(tracker, worldstep.Tracker), f"{model} does not fill in forms"
    session, question = tracker.session(), "Hello. What can I do for you?"
    while True:
        update = session.say(ask(question), assistant=question)
        doubtful = [change for change in update.changes if change["confidence"] < SURE_ENOUGH]
        if doubtful:
            field, value = doubtful[0]["field"], doubtful[0]["value"]
            question = f"Did you say that the {field} should be {value or 'left open'}?"
        elif update.missing:
            field = update.missing[0]
            question = QUESTIONS.get(field, f"What {field.replace('_', ' ')} would you like?")
        else:
            break
    sys.stdout.write(f"Thank you. I have: {json.dumps(session.state, ensure_ascii=False)}\n")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (EOFError, KeyboardInterrupt):
        sys.exit("Goodbye.")
