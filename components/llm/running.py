"""Asks about many episodes at once, and gives their predictions in order."""

import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from worldstep.components.llm.endpoint import Body, Endpoint, Reply
from worldstep.components.llm.modes import Asker, Outcome
from worldstep.data.episode import Episode
from worldstep.data.errors import WorldstepError
from worldstep.data.predictions.harnesses import turn_id
from worldstep.data.utils.progress import Progress, report

_REMEDIES = {
    "unparsable": "replies held no answer that parses",
    "illegal": "replies named an action that is not legal",
    "cut_off": "replies were cut off before their answer; raise --max-tokens",
    "empty": "replies were empty",
}


class Evaluation:
    """One pass over some episodes. `described` is what each prediction records of the settings."""

    def __init__(self, asker: Asker, endpoint: Endpoint, described: dict[str, Any]) -> None:
        self._asker, self._endpoint, self._described = asker, endpoint, described
        self._lock = threading.Lock()
        self._stop: BaseException | None = None
        self.statuses: Counter[str] = Counter()  # of the turns
        self.first_error = ""

    def predictions(
        self, episodes: Sequence[Episode], concurrency: int, activity: str | None = "Asking"
    ) -> Generator[dict[str, Any], None, None]:
        total = sum(len(episode.instructions) for episode in episodes)

        def predicted(episode: Episode) -> dict[str, Any]:
            outcomes = []
            for outcome in self._asker.outcomes(episode, self._ask):
                outcomes.append(outcome)
                with self._lock:
                    self.statuses[outcome.status] += 1
                    self.first_error = self.first_error or outcome.error or ""
                    if activity:
                        report(Progress(activity, self.statuses.total(), total, self.usage()))
            return self._line(episode, outcomes)

        with ThreadPoolExecutor(concurrency) as pool:
            try:
                yield from pool.map(predicted, episodes)
            finally:
                # The requests in flight are waited for, so that their replies are cached.
                self._stop = self._stop or WorldstepError("stopped")

    def usage(self) -> str:
        counts = self._endpoint.counts
        tokens = f"{counts['prompt_tokens']:,} tokens in, {counts['completion_tokens']:,} out"
        return f"{counts['sent']:,} sent, {counts['cached']:,} cached, {tokens}"

    def warnings(self) -> Iterator[str]:
        for status in filter(self.statuses.get, _REMEDIES):
            counts = f"{self.statuses[status]:,} of {self.statuses.total():,}"
            yield f"{counts} {_REMEDIES[status]}. Those turns have no answer."

    def _ask(self, body: Body) -> Reply:
        if self._stop:
            raise self._stop
        try:
            return self._endpoint.ask(body)
        except (WorldstepError, OSError) as error:
            self._stop = self._stop or error
            raise

    def _line(self, episode: Episode, outcomes: list[Outcome]) -> dict[str, Any]:
        prompter, line = self._asker.prompter, dict[str, Any](id=episode.id)
        if prompter.answers == "states" or prompter.mode == "acting":
            line["states"] = [outcome.state for outcome in outcomes]
        if prompter.answers == "actions":
            line["actions"] = [outcome.actions for outcome in outcomes]
        line["outcomes"] = [outcome.status for outcome in outcomes]
        line["replies"] = [[reply.text for reply in outcome.replies] for outcome in outcomes]
        if any(outcome.error for outcome in outcomes):
            line["errors"] = [outcome.error for outcome in outcomes]
        replies = [reply for outcome in outcomes for reply in outcome.replies]
        names = "prompt_tokens", "completion_tokens"
        line["usage"] = {name: sum(getattr(reply, name) for reply in replies) for name in names}
        return line | self._described


def batch_lines(asker: Asker, episodes: Sequence[Episode]) -> Iterator[dict[str, Any]]:
    """Yields the direct mode's requests, as the lines of an OpenAI batch file."""
    for episode in episodes:
        for turn, body in enumerate(asker.direct_bodies(episode)):
            name = turn_id(episode.id, turn, len(episode.instructions))
            yield {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}
