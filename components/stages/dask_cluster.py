"""Gets a Dask cluster ready for Beam's DaskRunner, or says why it cannot be used."""

import argparse
import contextlib
import importlib.util
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import worldstep
from worldstep.components.run.deploy_config import DeployConfig
from worldstep.data.errors import InputError, WorldstepError
from worldstep.data.utils.progress import log
from worldstep.data.worlds.registry import get_world

CONNECT_SECONDS = 10
WORKER_SECONDS = 60

_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"  # Beam lists no short name for it.
_ONE_PART_A_TASK = "--dask_partition_size=1"


def dask_args(deploy: DeployConfig) -> list[str]:
    """Returns Beam's flags for the cluster, or none if the settings name no cluster."""
    if deploy.beam != "dask":
        return []
    address = [f"--dask_client_address={deploy.dask}"] if deploy.dask else []
    own = shlex.split(deploy.beam_args)
    given = _parsed(own)
    # Each part becomes a task of its own. By default, one worker would take up to 128.
    sizes = [] if given.dask_npartitions or given.dask_partition_size else [_ONE_PART_A_TASK]
    return [f"--runner={_RUNNER}", *sizes, *address, *own]


@contextlib.contextmanager
def readied(beam_args: Sequence[str], world: str) -> Iterator[int | None]:
    """Yields the number of workers, or None if the flags name no Dask cluster."""
    if not (address := _parsed(beam_args).dask_client_address):
        yield None
        return
    if not importlib.util.find_spec("distributed"):
        raise InputError('Dask is not installed; install worldstep with the extra "[dask]"')
    import distributed

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise WorldstepError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError:
            raise WorldstepError(f"the Dask cluster at {address} has no workers") from None
        _send_world(client, world)
        yield len(client.nthreads())


def _parsed(beam_args: Sequence[str]) -> argparse.Namespace:
    """Reads the flags as Beam does, which would exit where this raises."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--dask_client_address")
    sizes = parser.add_mutually_exclusive_group()
    for flag in ("--dask_npartitions", "--dask_partition_size"):
        sizes.add_argument(flag, type=_positive)
    try:
        return parser.parse_known_args(beam_args)[0]
    except argparse.ArgumentError as error:
        raise InputError(f"deploy.beam_args: {error}") from None


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"it must be a whole number above 0, not {text!r}")
    return int(text)


def _send_world(client: Any, world: str) -> None:
    """Uploads a world that is one file, and checks that every worker can play it."""
    module, own, _ = world.partition(":")
    if own and "." not in module and not hasattr(sys.modules[module], "__path__"):
        client.upload_file(sys.modules[module].__file__)
    try:
        versions = set(client.run(_version_with_world, world).values())
    except (ImportError, InputError) as error:
        raise WorldstepError(
            f"a Dask worker cannot load worldstep or the world; install them there ({error})"
        ) from None
    if versions != {worldstep.__version__}:
        raise WorldstepError(f"every Dask worker needs worldstep {worldstep.__version__}")
    log.info("Using the Dask cluster at %s.", client.scheduler.address)


def _version_with_world(world: str) -> str:
    get_world.cache_clear()  # A worker outlives a run, and the world may have been edited since.
    get_world(world)
    return worldstep.__version__
