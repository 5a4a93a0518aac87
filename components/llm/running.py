"""Asks about many episodes at once, and gives their predictions in order."""

import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from worldstep.components.llm.endpoint import Endpoint
from worldstep.components.llm.exchange import Body, PromptTruncated, Reply
from worldstep.components.llm.modes import Asker, Outcome
from worldstep.components.llm.request_fields import without
from worldstep.data.episode import Episode
from worldstep.data.errors import WorldstepError
from worldstep.data.utils.progress import Progress, report
from worldstep.data.worlds.form import forms
from worldstep.data.worlds.registry import FORM

_REMEDIES = {
    "unparsable": "replies held no answer that parses",
    "illegal": "replies named an action that is not legal",
    "invalid": "replies broke the schema",
    "cut_off": "replies were cut off; raise --max-tokens, or the server's context",
}


class Evaluation:
    """One pass over some episodes. Each prediction records the requests' fields and `settings`."""

    def __init__(self, asker: Asker, endpoint: Endpoint, settings: dict[str, Any]) -> None:
        self._asker, self._endpoint, self._settings = asker, endpoint, settings
        self._lock = threading.Lock()
        self._stop: BaseException | None = None
        self.statuses: Counter[str] = Counter()  # of the turns
        self.first_causes: dict[str, str] = {}  # by status

    def predictions(
        self,
        episodes: Sequence[Episode],
        concurrency: int,
        activity: str | None = "Asking",
        turns: Sequence[Sequence[int]] | None = None,
    ) -> Generator[dict[str, Any], None, None]:
        """`turns` may name, for each episode, the only turns to ask about."""
        turns = turns or [range(len(episode.instructions)) for episode in episodes]
        total = sum(map(len, turns))

        def predicted(episode: Episode, only: Sequence[int]) -> dict[str, Any]:
            outcomes = []
            for outcome in self._asker.outcomes(episode, self._ask, only):
                outcomes.append(outcome or Outcome(status="not_asked"))
                if outcome is None:
                    continue
                with self._lock:
                    self.statuses[outcome.status] += 1
                    self.first_causes.setdefault(
                        outcome.status, str(outcome.error or outcome.fault)
                    )
                    if activity:
                        report(Progress(activity, self.statuses.total(), total, self.usage()))
            return self._line(episode, outcomes)

        with ThreadPoolExecutor(concurrency) as pool:
            try:
                yield from pool.map(predicted, episodes, turns)
            finally:
                self._stop = self._stop or WorldstepError("stopped")
                self._endpoint.close()

    def usage(self) -> str:
        counts = self._endpoint.counts
        tokens = f"{counts['prompt_tokens']:,} tokens in, {counts['completion_tokens']:,} out"
        return f"{counts['sent']:,} sent, {counts['cached']:,} cached, {tokens}"

    def warnings(self) -> Iterator[str]:
        for status in filter(self.statuses.get, _REMEDIES):
            counts = f"{self.statuses[status]:,} of {self.statuses.total():,}"
            first = f" (in the first, {cause})" if (cause := self.first_causes[status]) else ""
            yield f"{counts} {_REMEDIES[status]}{first}. Those turns have no answer."

    def _ask(self, body: Body) -> Reply:
        if self._stop:
            raise self._stop
        try:
            return self._endpoint.ask(body)
        except (WorldstepError, OSError) as error:
            # The others in flight end too, and must all give the first cause.
            self._stop = self._stop or error
            self._endpoint.close()
            raise self._stop from None

    def _line(self, episode: Episode, outcomes: list[Outcome]) -> dict[str, Any]:
        prompter, line = self._asker.prompter, dict[str, Any](id=episode.id)
        if prompter.answers == "states" or prompter.mode == "acting":
            is_form = prompter.world is FORM
            line["states"] = [
                forms.loads(o.state) if is_form and o.state else o.state for o in outcomes
            ]
        if prompter.answers == "actions":
            line["actions"] = [outcome.actions for outcome in outcomes]
        line["outcomes"] = [outcome.status for outcome in outcomes]
        line["replies"] = [[reply.text for reply in outcome.replies] for outcome in outcomes]
        if any(outcome.error for outcome in outcomes):
            line["errors"] = [outcome.error and str(outcome.error) for outcome in outcomes]
        replies = [reply for outcome in outcomes for reply in outcome.replies]
        names = "prompt_tokens", "completion_tokens"
        line["usage"] = {name: sum(getattr(reply, name) for reply in replies) for name in names}
        refused = {name: self._endpoint.fallbacks[name] for r in replies for name in r.refused}
        settings = without(self._asker.settings, refused) | {"mode": prompter.mode} | self._settings
        if isinstance(wanted := settings.get("response_format"), dict):
            settings["response_format"] = wanted.get("type")  # The schema would fill every line.
        if any(isinstance(outcome.error, PromptTruncated) for outcome in outcomes):
            settings["shots"] = None
        described = {"model": settings.pop("model"), "prompt_version": prompter.version}
        return line | described | {"settings": settings}
