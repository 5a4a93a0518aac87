"""Asks a language model about each turn of an episode, in one of three modes."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from typing import Any

from worldstep.components.llm.exchange import Body, Reply, RequestFailed
from worldstep.components.llm.form_replies import checked_form
from worldstep.components.llm.prompts import Prompter, Question, Turn, turns_of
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
    status: str = "answered"  # or "unparsable", "illegal", "invalid", "cut_off" or "failed"
    error: RequestFailed | None = None
    fault: str = ""  # how an invalid form breaks the schema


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
        turns = turns_of(episode)
        return (self.body(episode, turns[:count]) for count in range(1, len(turns) + 1))

    def outcomes(
        self, episode: Episode, ask: Ask, only: Container[int] | None = None
    ) -> Iterator[Outcome | None]:
        """After a turn without an answer, the model goes on from the last state that it reached.

        In the direct mode, `only` may name the turns to ask about. The others yield None.
        """
        mode, state, shown = self.prompter.mode, episode.state, list[Turn]()
        broken = None
        for number, turn in enumerate(turns_of(episode)):
            if only is not None and number not in only:
                shown.append(turn)
                yield None
                continue
            outcome = Outcome()

            def reply(asked: Turn, outcome: Outcome = outcome) -> Reply:
                outcome.replies.append(ask(self.body(episode, [*shown, asked])))
                return outcome.replies[-1]

            try:
                if broken:
                    raise RequestFailed(f"not asked, as an earlier turn failed ({broken})")
                (self._act if mode == "acting" else self._answer)(outcome, reply, turn, state)
            except RequestFailed as error:
                replies = [*outcome.replies, error.reply] if error.reply else outcome.replies
                outcome = Outcome(replies=replies, status="failed", error=error)
                broken = broken or (mode != "direct" and str(error))
            if mode != "direct":
                state = state if outcome.state is None else outcome.state
                turn = turn._replace(state=state, actions=outcome.actions or ())
            shown.append(turn)
            yield outcome

    def _answer(
        self, outcome: Outcome, reply: Callable[[Turn], Reply], turn: Turn, start: str
    ) -> None:
        world, schema, got = self.prompter.world, self.prompter.schema, reply(turn)
        if world.scored_by == "states":
            outcome.state = extract_state(world, got.text, got.is_cut_off)
        elif actions := extract_actions(world, got.text, got.is_cut_off):
            outcome.actions = actions.names
        if outcome.state is None and outcome.actions is None:
            outcome.status = _why_unread(got)
        elif schema and outcome.state:
            try:
                outcome.state = checked_form(schema, outcome.state, start)
            except InputError as error:
                outcome.state, outcome.status, outcome.fault = None, "invalid", str(error)

    def _act(
        self, outcome: Outcome, reply: Callable[[Turn], Reply], turn: Turn, start: str
    ) -> None:
        world, taken, state = with_rules(self.prompter.world), list[str](), start
        while len(taken) < world.max_actions:
            got = reply(turn._replace(state=state, actions=taken) if taken else turn)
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
    return "cut_off" if reply.is_cut_off else "unparsable"
