"""Sets the tracker beside flan-t5-small, fine-tuned in Transformers to write the form.

    PEER_PYTHON=... python benchmarks/form_peer.py DATA/woz runs/forms/woz.seed0

PEER_PYTHON is a Python with torch, transformers and sentencepiece. The second argument is a run
of `benchmarks/forms.py`. The peer trains for as many CPU-seconds as that whole run took, which
also covered its imports, its export and its scoring. Both are scored on dev, and then each
answers the same turns one at a time. Pin this to one core.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_TIMED = 12  # conversations
_BATCH, _RATE = 8, 5e-4


def main(data: str, run: str) -> None:
    from recording import RESULTS, save

    import worldstep

    recorded = json.loads((RESULTS / "forms" / f"{Path(run).name}.json").read_text())
    splits = {name: list(worldstep.read(data, name)) for name in ("train", "dev")}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exchange.json")
        episodes = {name: [e.to_json() for e in each] for name, each in splits.items()}
        path.write_text(json.dumps(episodes | {"seconds": recorded["cpu_seconds"]}))
        subprocess.run([os.environ["PEER_PYTHON"], __file__, "--peer", str(path)], check=True)
        peer = json.loads(path.read_text())
    answers = [
        worldstep.Prediction(e.id, s)
        for e, s in zip(splits["dev"], peer.pop("states"), strict=True)
    ]
    peer["acc_all"] = worldstep.score(splits["dev"], answers)["acc_all"]

    tracker, times = worldstep.load(run), []
    tracker.session().say("hello")
    for episode in splits["dev"][:_TIMED]:
        session = tracker.session()
        for assistant, user in zip(episode.assistant, episode.instructions, strict=True):
            started = time.process_time()
            session.say(user, assistant)
            times.append(time.process_time() - started)
    ours = {"acc_all": recorded["splits"]["dev"]["acc_all"], "ms_a_turn": _median_ms(times)}
    result = {"split": "dev", "seed": 0, "cpu_seconds": recorded["cpu_seconds"]}
    command = ["python", "benchmarks/form_peer.py", "DATA/woz", f"runs/forms/{Path(run).name}"]
    save("forms/peer", command, result | {"tracker": ours, "peer": peer})


def _peer(path: Path) -> None:
    """Like the tracker, the peer reads its own last form and the new turn."""
    import torch
    import transformers

    given, name = json.loads(path.read_text()), "google/flan-t5-small"
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)

    def tokens(texts: list[str]) -> dict:
        return tokenizer(texts, padding=True, return_tensors="pt")

    def written(form: dict) -> str:
        return "; ".join(f"{key}: {value}" for key, value in sorted(form.items())) or "empty"

    def prompt(form: dict, episode: dict, turn: int) -> str:
        said = f"assistant: {episode['assistant'][turn]} user: {episode['instructions'][turn]}"
        return f"form: {written(form)} {said}"

    def answers(prompts: list[str]) -> list[dict]:
        with torch.inference_mode():
            found = model.generate(**tokens(prompts), max_new_tokens=40)
        texts = tokenizer.batch_decode(found, skip_special_tokens=True)
        return [dict(x.split(": ", 1) for x in text.split("; ") if ": " in x) for text in texts]

    pairs = [
        (prompt([{}, *e["states"]][turn], e, turn), written(form))
        for e in given["train"]
        for turn, form in enumerate(e["states"])
    ]
    optimizer, draw = torch.optim.AdamW(model.parameters(), _RATE, fused=True), random.Random(0)
    started, steps = time.process_time(), 0
    model.train()
    while (spent := (time.process_time() - started) / given["seconds"]) < 1:
        optimizer.param_groups[0]["lr"] = _RATE * min(1, (steps + 1) / 10, 2 * (1 - spent))
        inputs, targets = zip(*draw.sample(pairs, _BATCH), strict=True)
        labels = tokens(list(targets))["input_ids"]
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(**tokens(list(inputs)), labels=labels.masked_fill(labels == 0, -100)).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        steps += 1

    model.eval()
    dev = given["dev"]
    states: list[list[dict]] = [[{}] for _ in dev]
    for turn in range(max(len(e["instructions"]) for e in dev)):
        rows = [row for row, e in enumerate(dev) if turn < len(e["instructions"])]
        for start in range(0, len(rows), 50):
            some = rows[start : start + 50]
            with torch.autocast("cpu", torch.bfloat16):
                found = answers([prompt(states[row][-1], dev[row], turn) for row in some])
            for row, form in zip(some, found, strict=True):
                states[row].append(form)
    times = []
    for episode, own in zip(dev[:_TIMED], states, strict=False):
        for turn in range(len(episode["instructions"])):
            started = time.process_time()
            answers([prompt(own[turn], episode, turn)])
            times.append(time.process_time() - started)
    versions = {"torch": torch.__version__, "transformers": transformers.__version__}
    result = {"epochs": round(steps * _BATCH / len(pairs), 2), "ms_a_turn": _median_ms(times)}
    path.write_text(json.dumps(result | versions | {"states": [own[1:] for own in states]}))


def _median_ms(seconds: list[float]) -> float:
    return round(1000 * statistics.median(seconds), 1)


if __name__ == "__main__":
    _peer(Path(sys.argv[2])) if sys.argv[1] == "--peer" else main(*sys.argv[1:])
