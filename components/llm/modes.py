"""Asks a language model about each turn of an episode, in one of three modes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from worldstep.components.llm.endpoint import Body, Reply, RequestFailed
from worldstep.components.llm.prompts import Prompter, Question, Turn
from worldstep.components.llm.shots import Shots
from worldstep.data.episode import Episode
from worldstep.data.errors import InputError
from worldstep.data.predictions.replies import extract_actions, extract_state
from worldstep.data.worlds.base import with_rules

Ask = Callable[[Body], Reply]


@dataclass
class Outcome:
    """What became of one turn."""

    state: str | None = None
    actions: list[str] | None = None
    replies: list[Reply] = field(default_factory=list)
    status: str = "answered"  # or "unparsable", "illegal", "cut_off", "empty" or "failed"
    error: str | None = None


@dataclass(frozen=True)
class Asker:
    """`settings` are the fields of each request other than its messages, such as `model`."""

    prompter: Prompter
    shots: Shots
    settings: dict[str, Any]

    def body(self, episode: Episode, turns: list[Turn]) -> Body:
        question = Question(episode.state, turns)
        return self.settings | {
            "messages": self.prompter.messages(question, self.shots.before(episode))
        }

    def direct_bodies(self, episode: Episode) -> Iterator[Body]:
        for count in range(1, len(episode.instructions) + 1):
            yield self.body(episode, list(map(Turn, episode.instructions[:count])))

    def outcomes(self, episode: Episode, ask: Ask) -> Iterator[Outcome]:
        """After a turn without an answer, the model goes on from the last state that it reached."""
        mode, state, shown = self.prompter.mode, episode.state, list[Turn]()
        broken = None
        for said in episode.instructions:
            outcome = Outcome()

            def reply(turn: Turn, outcome: Outcome = outcome) -> Reply:
                outcome.replies.append(ask(self.body(episode, [*shown, turn])))
                return outcome.replies[-1]

            try:
                if broken:
                    raise RequestFailed(f"not asked, as an earlier turn failed ({broken})")
                (self._act if mode == "acting" else self._answer)(outcome, reply, said, state)
            except RequestFailed as error:
                outcome = Outcome(replies=outcome.replies, status="failed", error=str(error))
                broken = broken or (mode != "direct" and str(error))
            state = state if outcome.state is None else outcome.state
            shown.append(
                Turn(said) if mode == "direct" else Turn(said, state, outcome.actions or ())
            )
            yield outcome

    def _answer(self, outcome: Outcome, reply: Callable[[Turn], Reply], said: str, _: str) -> None:
        world, got = self.prompter.world, reply(Turn(said))
        if world.scored_by == "states":
            outcome.state = extract_state(world, got.text, got.is_cut_off)
        elif actions := extract_actions(world, got.text, got.is_cut_off):
            outcome.actions = actions.names
        if outcome.state is None and outcome.actions is None:
            outcome.status = _why_unread(got)

    def _act(self, outcome: Outcome, reply: Callable[[Turn], Reply], said: str, start: str) -> None:
        world, taken, state = with_rules(self.prompter.world), list[str](), start
        while len(taken) < world.max_actions:
            got = reply(Turn(said, state, taken) if taken else Turn(said))
            if (actions := extract_actions(world, got.text, got.is_cut_off)) is None:
                outcome.status = _why_unread(got)
                return
            try:
                state = world.format(world.play(world.parse(state), actions.names)[-1])
            except InputError:
                outcome.status = "illegal"
                return
            taken = [*taken, *actions.names]
            if actions.ends:
                break
        outcome.state, outcome.actions = state, taken


def _why_unread(reply: Reply) -> str:
    return "cut_off" if reply.is_cut_off else "unparsable" if reply.text.strip() else "empty"
