"""The manual's recipes for many machines. tools/dev test --cluster gives them a real Slurm."""

import os
import re
import signal
import subprocess
import time

import pytest

from harness import FAULTMAP, ROOT, run

SCRIPT = ROOT / "tools/cluster/faultmap.sbatch"


@pytest.fixture(autouse=True)
def single_run(tmp_path, monkeypatch):
    """Moves to a folder that holds blocks.csv, and returns what one run makes of that."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{FAULTMAP.parent}:{os.environ['PATH']}")
    with open("blocks.csv", "w") as blocks:
        for n in range(40000):
            load = "488b87" + (8 * n).to_bytes(4, "little").hex()
            print(load + ("0f0b" if n % 101 == 0 else ""), file=blocks)
    return run("annotate", "blocks.csv", stdin=b"").stdout


def shell(command):
    return subprocess.check_output(["bash", "-ec", command], text=True, timeout=240).strip()


def wait_for(probe, pause):
    deadline = time.monotonic() + 240
    while not (found := probe()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return found


def task_states(job):
    wait_for(lambda: not shell("squeue --noheader"), 0.5)
    return re.findall(r"JobState=(\w+)", shell(f"scontrol show job {job}"))


def merge(folder):
    return run("merge", *sorted(folder.glob("shard-*.jsonl")), stdin=b"")


def freeze_annotator(task):
    """So that the task cannot finish before Slurm has acted on the requeue."""
    for row in shell(f"scontrol listpids {task}").splitlines()[1:]:
        pid = int(row.split()[0])
        if os.path.realpath(f"/proc/{pid}/exe") == os.path.realpath(FAULTMAP):
            os.kill(pid, signal.SIGSTOP)


def test_four_shards_one_requeued(single_run, tmp_path):
    job = shell(f"sbatch --parsable --array=0-3 {SCRIPT} 4 shards blocks.csv")
    interrupted = tmp_path / "shards/shard-1.jsonl"
    wait_for(lambda: interrupted.exists() and interrupted.stat().st_size, 0.001)
    task = re.search(r"JobId=(\d+)", shell(f"scontrol show job {job}_1"))[1]
    freeze_annotator(task)
    shell(f"scontrol requeuehold {job}_1")
    wait_for(lambda: shell("squeue --noheader --format=%T") in ("PENDING", "REQUEUE_HOLD"), 0.5)

    assert 0 < interrupted.read_bytes().count(b"\n") < 10000
    early = merge(tmp_path / "shards")
    assert early.returncode == 2
    assert b"shard-1.jsonl" in early.stderr

    shell(f"scontrol release {job}_1")
    assert task_states(job) == ["COMPLETED"] * 4
    assert "start 2" in (tmp_path / f"slurm-{job}_1.out").read_text()
    assert merge(tmp_path / "shards").stdout == single_run


def test_missing_shard_is_submitted_alone(single_run, tmp_path):
    for array in "0", "1":
        job = shell(f"sbatch --parsable --array={array} {SCRIPT} 2 shards blocks.csv")
        assert task_states(job) == ["COMPLETED"]
    assert merge(tmp_path / "shards").stdout == single_run


def test_run_that_fails_fails_its_task():
    job = shell(f"sbatch --parsable --array=0 {SCRIPT} 1 shards absent.csv")
    assert task_states(job) == ["FAILED"]


def test_parallel_recipe_of_the_manual(single_run, tmp_path):
    manual = (ROOT / "docs/cluster.md").read_text()
    shell(re.search(r"```sh\n(mkdir [^`]*\nparallel [^`]*)```", manual)[1])
    assert (tmp_path / "all.jsonl").read_bytes() == single_run
