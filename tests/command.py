"""The command line, as a user meets it."""

import subprocess
import sys


def cli(*arguments, cwd=None, python=(), typed=None):
    command = [sys.executable, *python, "-m", "worldstep", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, input=typed)
