"""Makes binaries and compiler output for the tests of input."""

import shutil
import subprocess
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parent / "programs" / "blocks.c"


def tool(name, *arguments, stdin=None):
    """The output of a program; the test is skipped if it is not installed."""
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return subprocess.run([name, *map(str, arguments)], input=stdin, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def build(path, assembly, *flags):
    tool("cc", "-x", "assembler", "-", "-nostdlib", "-o", path, *flags, stdin=assembly)
    return path
