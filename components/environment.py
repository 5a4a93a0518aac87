"""A world and its episodes as a Gymnasium environment."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory
from numpy.typing import NDArray

from worldstep.data.datasets.reading import stream
from worldstep.data.datasets.registry import dataset_spec, generated
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError, excerpt, located, unknown
from worldstep.data.generators.options import GeneratorOptions
from worldstep.data.records.replay import replay
from worldstep.data.utils import files
from worldstep.data.worlds.base import END, World, with_rules
from worldstep.data.worlds.registry import get_world

Observation = dict[str, Any]

_GENERATED = 1000


class InstructionSpace(spaces.Text):
    """Text that an asynchronous vector environment reads again at every step."""


class _SharedInstructions(Sequence[str]):
    """A view of shared memory. Gymnasium reads that only once, and copies the result each step."""

    def __init__(self, space: spaces.Text, memory: Any, n: int = 1) -> None:
        self._space, self._memory, self._count = space, memory, n

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._read()

    def _read(self) -> Any:
        return read_from_shared_memory.dispatch(spaces.Text)(self._space, self._memory, self._count)


read_from_shared_memory.register(InstructionSpace, _SharedInstructions)  # type: ignore[arg-type]


class WorldEnv(gymnasium.Env[Observation, int]):
    """An agent carries out an episode's instructions, one action at a time.

    Action 0 ends a turn, and a turn also ends after the world's `max_actions`. An illegal action
    uses up a step, and changes nothing. A turn is right as `score` would judge it.

    Args:
        dataset: A built-in dataset. Without `data`, 1,000 of its episodes are generated.
        data: A file, a dataset's folder, or episodes.
        split: The split to generate or to read. It defaults to train, except for a file.
        world: `module:Class`, for a world of your own.
        reward: "turn" gives 1 for each right turn. "final" gives 1 at the end, if the last state is
            right or, in a world that is scored by actions, if every turn was.
        render_mode: "ansi" for text, or "svg".
    """

    metadata = {"render_modes": ["ansi", "svg"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        dataset: str | None = None,
        data: str | os.PathLike[str] | Iterable[Episode] | None = None,
        split: str | None = None,
        world: str | None = None,
        reward: Literal["turn", "final"] = "turn",
        render_mode: str | None = None,
    ) -> None:
        if reward not in ("turn", "final"):
            raise unknown("reward", reward, ("turn", "final"))
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render mode", str(render_mode), self.metadata["render_modes"])
        if not (dataset or (world and data is not None)):
            raise InputError("give a dataset, or both world= and data=")
        self.world = with_rules(get_world(world or dataset_spec(dataset or "").world))
        self.episodes = _episodes(self.world, dataset or "", data, split)
        self.render_mode, self._reward = render_mode, reward

        said = {text for episode in self.episodes for text in episode.instructions}
        highest = np.array([len(field.values) for field in self.world.fields], np.int32)
        shape = self.world.parse(self.episodes[0].state).shape
        self.action_space = spaces.Discrete(len(self.world.actions))  # type: ignore[assignment]
        self.observation_space = spaces.Dict(
            state=spaces.Box(0, np.broadcast_to(highest, shape), shape, np.int32),
            instruction=InstructionSpace(
                max(map(len, said)), min_length=0, charset="".join(sorted(set("".join(said))))
            ),
            turn=spaces.Discrete(1 + max(len(episode.instructions) for episode in self.episodes)),
            action_mask=spaces.MultiBinary(len(self.world.actions)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts a random episode, or `options["episode"]`, which is an id or a position."""
        super().reset(seed=seed)
        chosen = (options or {}).get("episode", self.np_random.integers(len(self.episodes)))
        if isinstance(chosen, int | np.integer) and 0 <= chosen < len(self.episodes):
            episode: Episode | None = self.episodes[chosen]
        else:
            episode = next((each for each in self.episodes if chosen in (each.id, each)), None)
        if episode is None:
            raise InputError(f"there is no episode {excerpt(chosen)}")
        (self._gold,) = replay(self.world, [episode])
        self._path, self._taken = [self.world.parse(episode.state)], list[int]()
        self._verdicts: list[bool | None] = []
        return self._observed()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(
                f"an action is a number below {len(self.world.actions)}, not {action!r}"
            )
        if self._is_over:
            raise gymnasium.error.ResetNeeded("the episode is over")
        state, reward = self._path[-1], False
        if action != END:
            after = self.world.apply(state[None], np.array([action], np.int32))[0]
            self._path = [*(self._path if self._taken else [state]), after]
            self._taken.append(int(action))
        if action == END or len(self._taken) >= self._most_actions:
            self._verdicts.append(self._verdict())
            self._taken = []
            counted = self._verdicts if self.world.scored_by == "actions" else self._verdicts[-1:]
            final = self._is_over and True in counted and False not in counted
            reward = bool(self._verdicts[-1] if self._reward == "turn" else final)
        observation, info = self._observed()
        return observation, float(reward), self._is_over, False, info

    def action_masks(self) -> NDArray[np.int8]:
        """Returns 1 for each legal action, in the form that `action_space.sample` takes."""
        return np.asarray(self.world.legal(self._path[-1][None])[0], np.int8)

    def render(self) -> Any:
        if self.render_mode == "svg":
            return self.world.svg_after(self._path)
        if self.render_mode is None:
            return None
        rows = [
            ["".join(g.text for g in cell) for cell in row]
            for row in self.world.draw(self._path[-1])
        ]
        width = max((len(cell) for row in rows for cell in row), default=0)
        lines = [" ".join(cell.center(width) for cell in row) for row in rows]
        return "\n".join([*lines, self._observed()[0]["instruction"]])

    @property
    def _is_over(self) -> bool:
        return len(self._verdicts) == len(self._gold.actions)

    @property
    def _most_actions(self) -> int:
        return max(self.world.max_actions, len(self._gold.actions[len(self._verdicts)] or ()))

    def _verdict(self) -> bool | None:
        turn = len(self._verdicts)
        if self.world.scored_by == "actions":
            actions = self._gold.actions[turn]
            return None if actions is None else actions == self._taken
        state = self._gold.states[turn + 1]
        return None if state is None else np.array_equal(state, self._path[-1])

    def _observed(self) -> tuple[Observation, dict[str, Any]]:
        episode, turn, state = self._gold.episode, len(self._verdicts), self._path[-1]
        observation = {
            "state": state.copy(),
            "instruction": "" if self._is_over else episode.instructions[turn],
            "turn": np.int64(turn),
            "action_mask": self.action_masks(),
        }
        info = {
            "id": episode.id,
            "state": self.world.format(state),
            "action_mask": self.action_masks(),
        }
        return observation, info


def _episodes(
    world: World,
    dataset: str,
    data: str | os.PathLike[str] | Iterable[Episode] | None,
    split: str | None,
) -> list[Episode]:
    if data is None:
        source = generated(dataset, GeneratorOptions(train_limit=_GENERATED, eval_limit=_GENERATED))
        if (split := split or "train") not in source.sizes:
            raise unknown("split", split, source.sizes)
        data = source.episodes(split, 0, _GENERATED)
    elif isinstance(data, str | os.PathLike):
        split = split or ("train" if files.is_folder(os.fspath(data)) else None)
        data = stream(os.fspath(data), split, world, for_scoring=True)
    if not (episodes := list(data)):
        raise InputError("there are no episodes")
    for episode in episodes:
        if world.layout.slots_in(episode.state) != world.layout.slots_in(episodes[0].state):
            raise located(episode.place, "an environment's grids must all be of one size")
    return episodes
