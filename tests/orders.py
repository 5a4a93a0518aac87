"""Made-up conversations that order a drink, small enough for a tracker to learn in seconds."""

import json
import random

SCHEMA = {
    "type": "object",
    "properties": {
        "size": {"enum": ["small", "large"]},
        "cups": {"type": "integer", "minimum": 1, "maximum": 50},
        "iced": {"type": "boolean"},
        "extras": {"type": "array", "items": {"enum": ["milk", "sugar", "honey"]}},
        "customer": {"type": "object", "properties": {"name": {"type": "string"}}},
    },
    "required": ["size", "cups"],
}


def conversation(draw, number):
    def name():
        words = draw.choice([1, 2])
        return " ".join("".join(draw.choices("abdegiklmnoru", k=5)).title() for _ in range(words))

    form, messages = {}, []
    for _ in range(draw.randint(2, 5)):
        size, cups, who = draw.choice(["small", "large"]), draw.randint(1, 30), name()
        extra = draw.choice(["milk", "sugar", "honey"])
        extras = form.get("extras", [])
        asked, said, edit = draw.choice(
            [
                ("", f"make it {size}", {"size": size}),
                (f"Shall it be {size}?", "yes", {"size": size}),
                ("How many?", f"{cups} cups", {"cups": cups}),
                ("", "with ice", {"iced": True}),
                ("", f"add {extra}", {"extras": [*dict.fromkeys([*extras, extra])]}),
                ("Who is it for?", f"for {who}, thanks", {"customer": {"name": who}}),
                ("", "lovely weather", {}),
            ]
        )
        form = form | edit
        messages += [{"role": "assistant", "content": asked}] if asked else []
        messages += [{"role": "user", "content": said, "state": form}]
        messages += [{"role": "assistant", "content": "Fine."}]
    return {"id": str(number), "messages": messages[:-1]}


def write_orders(folder, count=300):
    folder.mkdir(parents=True, exist_ok=True)
    draw = random.Random(0)
    lines = (json.dumps(conversation(draw, number)) + "\n" for number in range(count))
    (folder / "chats.jsonl").write_text("".join(lines))
    (folder / "order.json").write_text(json.dumps(SCHEMA))
