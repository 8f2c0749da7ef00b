"""Runs the built command as a user would."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FAULTMAP_BUILD", ROOT / "build"))
FAULTMAP = BUILD / "tools" / "faultmap"


def run(*arguments, stdin="", **options):
    """Returns the finished process; its output is text unless stdin is bytes."""
    return subprocess.run([FAULTMAP, *map(str, arguments)], input=stdin, capture_output=True,
                          text=isinstance(stdin, str), timeout=120, **options)


def records(*arguments, stdin="", **options):
    """The records of a run that must itself succeed, whatever becomes of its snippets."""
    result = run(*arguments, stdin=stdin, **options)
    assert result.returncode in (0, 1), result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def annotate(assembly, *arguments):
    (record,) = records("annotate", "--asm", assembly, *arguments)
    return record


def json_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def pages(record):
    return [page for mapping in record["mappings"]
            for start in [int(mapping["address"], 16)]
            for page in range(start, start + mapping["size"], 4096)]


def public_data(name):
    """A path in the folder of public test data, which is no part of the project."""
    path = Path(os.environ.get("FAULTMAP_TEST_DATA", ROOT.parent / "shared")) / name
    if not path.exists():
        pytest.skip(f"no {name} in FAULTMAP_TEST_DATA")
    return path
