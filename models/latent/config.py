"""Settings for inferring the actions that a label budget withholds."""

from dataclasses import dataclass

from worldstep.data.limits import at_least


@dataclass(frozen=True)
class LatentConfig:
    aligner_rounds: int = 4  # searches that the aligner learns from
    aligner_beam: int = 20  # the states of each episode that they keep after each turn
    rounds: int = 3  # then, each trains a pointer on the paths so far, and searches with it
    steps: int = 400  # of each of those pointers
    beam: int = 10
    samples: int = 4  # the paths of each episode that are trained on

    def __post_init__(self) -> None:
        at_least(0, aligner_rounds=self.aligner_rounds, rounds=self.rounds)
        at_least(1, aligner_beam=self.aligner_beam, beam=self.beam)
        at_least(1, steps=self.steps, samples=self.samples)
