"""The `follow` command: for instructions on the command line, or at a prompt."""

import gc
from typing import TYPE_CHECKING, Annotated

import typer

import worldstep
from worldstep.data.errors import InputError
from worldstep.data.utils.progress import log
from worldstep.pipeline.cli.options import Greedy, MinConfidence, Model, Verbose
from worldstep.pipeline.cli.prompt import parsed, typed_lines

if TYPE_CHECKING:
    from rich.console import Console

    from worldstep.components.report.tables import Frame
    from worldstep.models.saved.follower import Follower

_HELP = "Type an instruction, or one of: undo, reset, quit, :state STATE."
_FEW = 50  # instructions, which take less time to follow than the graph takes to optimise


def follow(
    model: Model,
    instructions: Annotated[
        list[str] | None, typer.Argument(metavar="[INSTRUCTION]...", help="Without any, it asks.")
    ] = None,
    state: Annotated[str | None, typer.Option(help="Default: the world's example.")] = None,
    greedy: Greedy = False,
    min_confidence: MinConfidence = None,
    verbose: Verbose = False,
) -> None:
    """Draw the world, or the form, after each instruction."""
    from worldstep.models.form.tracker import Tracker
    from worldstep.models.runtime import skip_graph_optimisation
    from worldstep.pipeline.cli import terminal, tracking, views

    gc.disable()  # Nearly all that start-up makes is kept, and searching it takes seconds.
    with terminal.reporting(verbose) as results:
        # At the prompt, a later instruction must not change what has been shown.
        follower = worldstep.load(
            model, greedy=greedy or not instructions, min_confidence=min_confidence
        )
        if len(instructions or ()) <= _FEW:
            skip_graph_optimisation()
        world, console = follower.world, views.console_for(results)
        first = world.canonical(world.example_state if state is None else state)
        gc.freeze()
        gc.enable()
        if isinstance(follower, Tracker):
            lines = instructions or typed_lines()
            tracking.track(console, follower, first, lines, asking=not instructions)
        elif instructions:
            views.show_frames(console, world, _story(follower, first, instructions))
        else:
            _converse(console, follower, first)


def _story(follower: "Follower", state: str, said: list[str]) -> "list[Frame]":
    from worldstep.components.report.tables import frames

    return frames(follower.world, state, said, follower.follow(state, said).to_json())


def _converse(console: "Console", follower: "Follower", first: str) -> None:
    from worldstep.components.report.tables import start_frame
    from worldstep.pipeline.cli import views

    world, said = follower.world, list[str]()
    shown = [start_frame(world, first)]
    log.info(_HELP)
    views.show_frames(console, world, shown)
    for command, line in map(parsed, typed_lines()):
        try:
            if command == "quit":
                return
            if command == "help" or (command == "undo" and not said):
                log.info("There is nothing to undo." if command == "undo" else _HELP)
                continue
            if command == "undo":
                del said[-1], shown[-1]
            elif command == "reset":
                del said[:], shown[1:]
            elif command == "state":
                first = world.canonical(line)
                said, shown = [], [start_frame(world, first)]
            else:
                frame = _story(follower, first, [*said, line])[-1]
                if frame.refusal or frame.state is None:
                    views.show_frames(console, world, [frame])
                    continue
                said, shown = [*said, line], [*shown, frame]
            views.show_frames(console, world, shown[-1:])
        except InputError as error:
            log.info("error: %s", error)
