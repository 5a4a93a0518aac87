"""Scores the shipped models on episodes and grids larger than those of training, and charts it.

python benchmarks/lengths.py
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from recording import save

import worldstep
from worldstep import Episode, Grid
from worldstep.data.datasets.registry import generated
from worldstep.data.generators.gscan.grammar import all_commands
from worldstep.data.generators.gscan.oracle import gold_actions
from worldstep.data.generators.gscan.scenes import KINDS, draw_layouts, draw_scenes, efforts_needed
from worldstep.data.generators.options import GeneratorOptions

SEED = 1  # the presets' synthetic training episodes come from seed 0
TURNS, EPISODES = 20, 300
SIDES, SCENES_A_SIDE = (6, 12, 24, 48), 400
CHART = Path(__file__).parents[1] / "docs" / "lengths.png"


def scenes(side: int, adverbs: bool, rng: np.random.Generator) -> Iterator[Episode]:
    """One scene each for random commands, by gSCAN's rules. "cautiously" is left out."""
    commands = [command for command in all_commands(adverbs) if command.adverb != "cautiously"]
    layouts = draw_layouts(side, rng)
    for number in range(SCENES_A_SIDE):
        command = commands[rng.integers(len(commands))]
        drawn = draw_scenes(command, layouts[:, [rng.integers(layouts.shape[1])]], side, rng)
        at = rng.integers(len(drawn.agent))
        words = [",".join(map(str, KINDS[kind])) for kind in drawn.kinds[at]]
        cells = dict(zip(drawn.cells[at].tolist(), words, strict=True))
        facts = (int(fact[at]) for fact in (*drawn.offset, efforts_needed(command, drawn)))
        gold = gold_actions(command.verb, command.adverb, 0, *facts)
        state = Grid.write(side, int(drawn.agent[at]), 0, cells)
        yield Episode(str(number), "gscan", state, [" ".join(command.tokens)], actions=[list(gold)])


def by_actions(name: str) -> list[dict[str, float]]:
    """Exact match, in bins of the gold length that double."""
    model, rng = worldstep.load(name), np.random.default_rng(SEED)
    bins: dict[int, list[bool]] = defaultdict(list)
    for side in SIDES:
        episodes = list(scenes(side, name == "gscan", rng))
        for episode, prediction in zip(episodes, model.predict(episodes), strict=True):
            most = 2 ** max(2, (len(episode.actions[0] or ()) - 1).bit_length())
            bins[most].append(prediction.actions == episode.actions)
    return [
        {"most_actions": most, "count": len(right), "exact_match": 100 * float(np.mean(right))}
        for most, right in sorted(bins.items())
    ]


def by_turn(name: str) -> list[float]:
    episodes = list(
        generated(name, GeneratorOptions(SEED, turns=TURNS)).episodes("test", 0, EPISODES)
    )
    return list(worldstep.score(episodes, worldstep.load(name).predict(episodes))["acc_by_step"])


def chart(grids: dict[str, Any], rows: dict[str, list[float]]) -> None:
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    for (name, bins), marker in zip(grids.items(), "ox", strict=True):
        points = [(point["most_actions"], point["exact_match"]) for point in bins]
        left.plot(*zip(*points, strict=True), marker=marker, markersize=7, label=name)
    left.set_xscale("log", base=2)
    left.xaxis.set_major_formatter("{x:g}")
    left.set(title=f"gSCAN, on grids of side {SIDES[0]} to {SIDES[-1]}", ylabel="Percent right")
    left.set(xlabel="Gold actions, at most", ylim=(0, 104))
    for name, scores in rows.items():
        right.plot(range(1, TURNS + 1), scores, label=name)
    right.axvline(5, color="grey", linestyle=":", label="a SCONE episode's length")
    right.set(title="Synthetic SCONE-style episodes", xlabel="Turn", xticks=[1, 5, 10, 15, 20])
    for axes in (left, right):
        axes.legend(frameon=False, loc="lower right")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=110, metadata={"Software": None})


def main() -> None:
    grids = {name: by_actions(name) for name in ("gscan", "gscan-length")}
    rows = {name: by_turn(name) for name in ("alchemy", "scene", "tangrams")}
    method = {"seed": SEED, "sides": SIDES, "scenes_a_side": SCENES_A_SIDE, "episodes": EPISODES}
    result = method | {"by_actions": grids, "acc_by_step": rows}
    save("lengths", ["python", "benchmarks/lengths.py"], result)
    chart(grids, rows)


if __name__ == "__main__":
    main()
