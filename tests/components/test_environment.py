import subprocess
import sys

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from toy import lamp_episodes, write_lines

import worldstep.gym  # noqa: F401
from worldstep import Episode, InputError

SAID = ["drop the first", "swap them"]
EPISODES = [
    Episode("other", "tangrams", "1:4", ["drop it"], [""]),
    Episode("mine", "tangrams", "1:0 2:1 3:2", SAID, ["1:1 2:2", "1:2 2:1"]),
]


def rewards(env, episode, *actions):
    env.reset(options={"episode": episode})
    steps = [env.step(env.unwrapped.world.action_names.index(name)) for name in actions]
    assert [step[2] for step in steps] == [False] * (len(steps) - 1) + [True]
    return [step[1] for step in steps]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "name",
    [
        "tangrams",
        "reascan",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("alchemy", "scene", "gscan", "gscan-length", "gscan-relations")
        ),
    ],
)
def test_every_dataset_passes_gymnasiums_own_check(name):
    check_env(gymnasium.make(f"worldstep/{name}-v0").unwrapped)


def test_a_users_own_world_renders_without_tensorflow(tmp_path):
    path = write_lines(tmp_path / "lamps.jsonl", lamp_episodes(5, 0))
    script = f"""
import sys, gymnasium, worldstep.gym
from gymnasium.utils.env_checker import check_env
data = {str(path)!r}
env = gymnasium.make("worldstep/custom-v0", world="toy:Lamps", data=data, render_mode="ansi")
check_env(env.unwrapped)
observation, info = env.reset(seed=0)
assert env.render().split() == info["state"].split() + observation["instruction"].split()
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_rewards_at_each_turn_or_only_at_the_end():
    each, final = (
        gymnasium.make("worldstep/tangrams-v0", data=EPISODES, reward=r) for r in ("turn", "final")
    )
    assert rewards(each, "mine", "remove 1", "swap 1 2") == [1, 1]
    assert rewards(each, 1, "remove 1", "remove 5") == [1, 0]
    assert rewards(each, "mine", "swap 1 3", "remove 3") == [0, 1]
    assert rewards(final, "mine", "remove 1", "swap 1 2") == [0, 1]
    assert rewards(final, "mine", "remove 1", "end") == [0, 0]
    with pytest.raises(InputError, match="no episode 'lost'"):
        each.reset(options={"episode": "lost"})


@pytest.mark.parametrize("options", [{}, {"copy": False}, {"shared_memory": False}])
def test_workers_in_other_processes_show_each_instruction(options):
    envs = gymnasium.make_vec("worldstep/tangrams-v0", 2, "async", options, data=EPISODES)
    first, _ = envs.reset(options={"episode": "mine"})
    assert tuple(first["instruction"]) == ("drop the first",) * 2
    assert [tuple(envs.step([0, 0])[0]["instruction"]) for _ in SAID] == [
        ("swap them",) * 2,
        ("",) * 2,
    ]
    envs.close()
    if options.get("copy", True):
        assert first["instruction"] == ("drop the first",) * 2
        assert first in envs.observation_space


def test_the_mask_marks_the_legal_actions():
    env = gymnasium.make("worldstep/tangrams-v0", data=EPISODES)
    observation, _ = env.reset(options={"episode": "other"})
    names = env.unwrapped.world.action_names
    legal = {name for name, on in zip(names, observation["action_mask"], strict=True) if on}
    assert legal == {"end", "remove 1", *(f"insert {at} {x}" for at in (1, 2) for x in range(4))}


def test_a_grid_turn_is_right_only_with_the_gold_actions():
    state = "grid:2 agent:0,0,east 0,1:red,circle,1"
    env = gymnasium.make(
        "worldstep/gscan-v0", data=[Episode("0", "gscan", state, ["go"], actions=[["walk"]])]
    )
    assert rewards(env, 0, "walk", "end") == [0, 1]
    assert rewards(env, 0, "walk", "stay", "end") == [0, 0, 0]
