"""A task for Inspect that asks worldstep's prompts. It needs only inspect-ai, and not worldstep.

    worldstep prompts scene-dev.tsv --model any > prompts.jsonl
    worldstep convert scene-dev.tsv > gold.jsonl
    inspect eval inspect_task.py --model PROVIDER/NAME -T prompts=prompts.jsonl -T gold=gold.jsonl
    worldstep score scene-dev.tsv logs/NEWEST.eval

Inspect's own score is the share of turns whose marked answer is spelled exactly as the gold is.
`worldstep score` also accepts other spellings.
"""

import contextlib
import json
import re
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
)
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import TaskState, generate

ROLES = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}


@scorer(metrics=[accuracy(), stderr()])
def marked_answer() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        # A reply that did not finish normally may hold only a draft.
        reply = state.output.completion if state.output.stop_reason == "stop" else ""
        marked = re.findall("<answer>(.*?)</answer>", reply, re.DOTALL)
        answer = " ".join(marked[-1].split()) if marked else None
        if state.metadata["is_form"]:
            with contextlib.suppress(ValueError):
                answer = spelled(json.loads(reply, object_hook=without_unset))
        return Score(value=CORRECT if answer == target.text else INCORRECT, answer=answer)

    return score


@task
def worldstep(prompts: str, gold: str) -> Task:
    """Relative paths start from this file's folder, where Inspect runs it."""
    episodes = {episode["id"]: episode for episode in read_lines(gold)}
    requests, samples = read_lines(prompts), []
    for request in requests:
        name, turn = re.fullmatch(r"(.*)#turn-(\d+)-of-\d+", request["custom_id"]).groups()
        episode = episodes[name]
        kind = "actions" if str(episode["state"]).startswith("grid:") else "states"
        answer = episode[kind][int(turn) - 1]
        if answer is not None:
            messages = [ROLES[m["role"]](content=m["content"]) for m in request["body"]["messages"]]
            about = {"id": request["custom_id"], "metadata": {"is_form": isinstance(answer, dict)}}
            samples.append(Sample(input=messages, target=spelled(answer), **about))
    body = requests[0]["body"]
    limit = body.get("max_tokens") or body.get("max_completion_tokens")
    config = GenerateConfig(temperature=body.get("temperature"), max_tokens=limit)
    return Task(samples, solver=generate(), scorer=marked_answer(), config=config)


def spelled(answer: str | list[str] | dict) -> str:
    """Writes a state, a list of actions or a form as one line."""
    if isinstance(answer, str):
        return " ".join(answer.split())
    if isinstance(answer, list):
        return ", ".join(map(str, answer))
    return json.dumps(answer, sort_keys=True)


def without_unset(form: dict) -> dict:
    return {key: value for key, value in form.items() if value not in (None, "", [], {})}


def read_lines(path: str) -> list[dict]:
    with Path(path).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
