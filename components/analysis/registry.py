"""The analyses that only some worlds have. Shared code asks here, and never tests a name."""

from collections.abc import Sequence
from typing import NamedTuple

from worldstep.components.analysis.gscan.paths import Paths
from worldstep.components.analysis.gscan.split_rules import GSCAN
from worldstep.components.analysis.gscan.successor_rules import REASCAN, RELATIONS
from worldstep.components.analysis.rule_check import Benchmark, split_letter
from worldstep.data.episode import Episode
from worldstep.data.worlds.base import BaseWorld


class Analyses(NamedTuple):
    benchmarks: tuple[Benchmark, ...] = ()  # those whose splits have rules
    paths: type[Paths] | None = None  # for a run's report

    def split_letter(self, split: str, episodes: Sequence[Episode]) -> str | None:
        return split_letter(self.benchmarks, split, episodes)


_BY_WORLD = {"gscan": Analyses((GSCAN, RELATIONS), Paths), "reascan": Analyses((REASCAN,))}


def analyses_of(world: BaseWorld) -> Analyses:
    return _BY_WORLD.get(world.name, Analyses())
