"""Runs that are killed, resumed, split and merged.

FAULTMAP_BATCH_SCALE=10 gives twenty kills, 5,000 failing snippets and ten times the input.
"""

import json
import os
import random
import re
import resource
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harness import FAULTMAP, run
from running import (LOAD, NULL_LOAD, ONE_PASS, PATIENCE, SPIN, ask, blocks, manifest,
                     session_states, size_of, started, wait_until)

SCALE = int(os.environ.get("FAULTMAP_BATCH_SCALE", 1))
RUN = ["annotate", ONE_PASS, "in.hex"]
RESUME = [*RUN, "-o", "out", "--resume"]
OUT = Path("out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.hex").write_text(blocks(50))


def edit_manifest(output, **changes):
    Path(f"{output}.manifest").write_text(json.dumps({**manifest(output), **changes}))


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_a_killed_run_resumes_to_the_same_bytes(seed):
    generator = random.Random(seed)
    form = ["jsonl", "gematria", "text", "exegesis"][seed % 4]
    words = ["--format", form, "-j1", "--timeout=150"]
    # Each spin outlasts the time between checkpoints, however fast the rest is.
    Path("in.hex").write_text(f"{blocks(300, seed)}{SPIN}\n{blocks(300, seed + 1)}{SPIN}\n")
    unbroken = run(*RUN, *words, stdin=b"")
    early, late = sorted(generator.randrange(len(unbroken.stdout)) for _ in range(2))
    with started(*RESUME, *words) as process:
        wait_until(lambda: size_of(OUT) > early or process.poll() is not None)
    with started(*RESUME, *words):
        wait_until(lambda: size_of(OUT) > late and manifest(OUT)["count"])
    resumed = run(*RESUME, *words)
    assert resumed.returncode == unbroken.returncode == 1
    assert "from the earlier run" in resumed.stderr
    assert OUT.read_bytes() == unbroken.stdout
    assert sorted(os.listdir()) == ["in.hex", "out", "out.manifest"]


def test_snippet_files_are_whole_after_a_kill():
    Path("in.hex").write_text(blocks(200))
    unbroken = run(*RUN, "--output-dir", "whole").stdout
    whole = {path.name: path.read_text() for path in Path("whole").iterdir()}
    with started(*RESUME, "--output-dir", "d"):
        wait_until(Path("d/0.s").exists)
    assert all(path.read_text() == whole[path.name] for path in Path("d").iterdir())
    run(*RESUME, "--output-dir", "d")
    assert {path.name: path.read_text() for path in Path("d").iterdir()} == whole
    assert OUT.read_text() == unbroken


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_what_it_had_done(how):
    Path("in.hex").write_text(blocks(50) + f"{SPIN}\n{LOAD}\n")
    with started("annotate", "in.hex", "-o", "out", "--timeout", 600000,
                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        wait_until(lambda: OUT.exists() and OUT.read_text().count("\n") == 50)
        if how == signal.SIGKILL:
            wait_until(lambda: manifest(OUT)["count"] == 50)
        os.killpg(process.pid, how)
        assert process.wait(PATIENCE) == -how
        farewell = "faultmap: stopped after 50 snippets; run again with --resume to go on\n"
        assert process.stderr.read() == ("" if how == signal.SIGKILL else farewell)
    assert [json.loads(line)["index"] for line in OUT.read_text().splitlines()] == [*range(50)]
    saved = manifest(OUT)
    assert (saved["finished"], saved["count"], saved["bytes"]) == (False, 50, size_of(OUT))


def test_a_size_limit_leaves_whole_records_and_resumes():
    limit = 3 << 20
    Path("in.hex").write_text("hex,padding\n" + f"{LOAD},{'x' * 5000}\n" * 1000)
    full = run(*RESUME,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert (full.returncode, full.stderr) == (2, "faultmap: cannot write to out: File too large\n")
    assert OUT.read_text().endswith("}\n") and not manifest(OUT)["finished"]
    assert run(*RESUME).returncode == 0
    assert OUT.read_text() == run(*RUN).stdout


@pytest.mark.parametrize("words", ["", "--output-dir disk/d"])
def test_a_full_disk_leaves_whole_records_and_resumes(words):
    """On a small file system of the test's own, on which room is then made."""
    Path("in.hex").write_text(blocks(100 if words else 600))
    Path("disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=2m none disk && head -c 1888K /dev/zero > disk/ballast"
    if subprocess.run([*private, mount], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("cannot mount a private file system")
    resume = f'"$0" {" ".join(RUN)} {words} -q -o disk/out --resume; echo $?'
    result = subprocess.run(
        [*private, f"{mount}; {resume}; rm disk/ballast; cp -r disk full; {resume}; "
         "cp -r disk resumed", FAULTMAP], capture_output=True, text=True)
    assert result.stdout == "2\n1\n"
    assert re.fullmatch(r"(faultmap: cannot write to disk/\S+: No space left on device\n)+",
                        result.stderr)
    run(*RUN, *words.split(), "-o", "disk/out")
    whole, full, resumed = [
        {path.relative_to(name): path.read_text() for path in Path(name).rglob("*")
         if path.is_file() and path.suffix != ".manifest"} for name in ["disk", "full", "resumed"]]
    assert resumed == whole
    assert set(full.pop(OUT).splitlines(True)) < set(whole[OUT].splitlines(True))
    assert full.items() <= whole.items()


def test_resuming_runs_only_the_rest_and_drops_a_torn_record():
    unbroken = run(*RUN).stdout
    whole_input = Path("in.hex").read_text()
    run(*RESUME)
    input_hash = manifest(OUT)["input_hash"]
    # The state of a run that was killed after 30 snippets, in the middle of a later write.
    Path("in.hex").write_text("".join(whole_input.splitlines(keepends=True)[:30]))
    run(*RUN, "-o", "out")
    edit_manifest(OUT, finished=False, input_hash=input_hash)
    OUT.write_text(unbroken[:-100])
    Path("in.hex").write_text(whole_input)
    assert re.match(r"faultmap: 50 snippets .*; 30 from the earlier run", run(*RESUME).stderr)
    assert OUT.read_text() == unbroken


def test_the_state_of_the_first_release_resumes():
    """Never change this manifest: it is what users have on their disks."""
    Path("in.hex").write_text("90\nfc\n")
    OUT.write_text('{"index":0}\n{"ind')
    Path("out.manifest").write_text(json.dumps({
        "manifest": 1, "finished": False, "count": 1, "statuses": {"ok": 1}, "bytes": 12,
        "output_hash": "4c940e2104e10a13", "shard": 0, "shards": 1, "options": ONE_PASS,
        "faultmap": "0.0.0", "command": "annotate", "format": "jsonl", "options_hash": "0",
        "input_hash": "44fab196761d3059bb1849c52a9d3567",
        "cpu": run("--version").stdout.split()[-1],
        "output_dir": ""}))
    assert "with the options" in run(*RESUME, "--timeout=5").stderr
    assert run(*RESUME, "-q").stderr == (
        "faultmap: out was begun by faultmap 0.0.0, whose results may differ from this version's\n")
    assert OUT.read_text().splitlines() == ['{"index":0}', run(*RUN).stdout.splitlines()[1]]


def test_an_empty_output_starts_afresh_beside_an_old_manifest():
    run(*RESUME, "--timeout=500")
    OUT.write_text("")
    assert run(*RESUME).returncode == 1
    assert OUT.read_text() == run(*RUN).stdout


def test_a_finished_run_stays_as_it_is():
    first = run(*RESUME, "--format", "gematria")
    before = snapshot()
    assert run(*RESUME, "--format", "gematria").returncode == first.returncode == 1
    assert snapshot() == before


@pytest.mark.parametrize("change, words, message", [
    (None, ["--timeout", "5"], f"with the options '{ONE_PASS}', not '{ONE_PASS} --timeout=5'"),
    (None, ["--format", "text"], "with the format 'jsonl', not 'text'"),
    (None, ["--shard", "1/2"], "it is shard 0/1, not 1/2"),
    (None, ["--hex", "90"], "an input with other names or contents"),
    (None, ["--unique"], "another input, or the options"),
    (lambda: Path("in.hex").write_text(blocks(50).replace("07", "06", 1)), [],
     "an input with other names or contents"),
    (lambda: OUT.write_text(OUT.read_text().replace("ok", "OK")), [], "it has changed since"),
    (lambda: os.truncate(OUT, 10), [], "it has 10 bytes, and its manifest says"),
    (lambda: OUT.write_text(OUT.read_text() + "\n"), [], "bytes, and its manifest says"),
    (lambda: os.remove("out.manifest"), [], "there is no out.manifest"),
    (lambda: os.truncate("out.manifest", 10), [], "out.manifest:2: not a manifest"),
    (lambda: edit_manifest(OUT, count=-1), [], "a field is missing or wrong"),
    (lambda: edit_manifest(OUT, manifest=2), [], "has version 2"),
    (lambda: edit_manifest(OUT, cpu="Other-1-2"), [], "with the CPU model 'Other-1-2'"),
    (None, ["-"], "--resume: "),
])
def test_resuming_refuses_what_has_changed(change, words, message):
    run(*RESUME)
    if change:
        change()
    before = snapshot()
    result = run(*RESUME, *words)
    assert result.returncode == 2 and message in result.stderr
    assert snapshot() == before


def write_shards(count, *words):
    for shard in range(count):
        run(*RUN, "--shard", f"{shard}/{count}", "-o", f"s{shard}", *words)
    return [f"s{shard}" for shard in range(count)]


@pytest.mark.parametrize("inputs, count", [(50, 1), (50, 7), (2, 4)])
def test_shards_merge_to_the_bytes_of_one_run(inputs, count):
    Path("in.hex").write_text(blocks(inputs))
    names = write_shards(count)
    indexes = [json.loads(line)["index"] for line in Path(names[-1]).read_text().splitlines()]
    assert indexes == [*range(count - 1, inputs, count)]
    single = run(*RUN)
    merged = run("merge", *sorted(Path().glob("s*"), reverse=True))
    assert (merged.returncode, merged.stdout) == (single.returncode, single.stdout)
    assert merged.stderr == ""


@pytest.mark.parametrize("change, names, complaints", [
    (None, "s1", ["shard 0/4 is missing", "shards 2/4 to 3/4 are missing"]),
    (None, "s0 s1 s2 s9", ["cannot read s9: No such file", "shard 3/4 is missing"]),
    (None, "s0 s1 s1 s2 s3", ["s1 and s1 are both shard 1/4"]),
    (lambda: edit_manifest("s2", finished=False), "s0 s1 s2",
     ["s2: shard 2/4 is unfinished", "shard 3/4 is missing"]),
    (lambda: os.truncate("s1", 10), "s0 s1 s2 s3", ["s1 has 10 bytes"]),
    (lambda: Path("s1").write_text(Path("s1").read_text().replace("ok", "OK")), "s0 s1 s2 s3",
     ["s1 has changed since it was written"]),
    (lambda: os.remove("s1.manifest"), "s0 s1 s2 s3",
     ["s1 has no manifest", "shard 1/4 is missing"]),
    (lambda: run(*RUN, "--shard=3/4", "-os3", "--timeout=5"), "s0 s1 s2 s3",
     ["s3 does not belong with s0: it was written with the options"]),
    (lambda: run(*RUN, "--shard=3/4", "-os3", "--hex=90"), "s0 s1 s2 s3",
     ["s3 does not belong with s0: it was written from an input with other"]),
    (lambda: run(*RUN, "--shard=3/5", "-os3"), "s0 s1 s2 s3",
     ["s3 does not belong with s0: it is one of 5 shards, not of 4", "shard 3/4 is missing"]),
    (lambda: run(*RUN, "-os0", "--format=text"), "s0", ["s0 is in the format text"]),
])
def test_merge_names_what_is_wrong(change, names, complaints):
    write_shards(4)
    if change:
        change()
    OUT.write_text("precious\n")
    result = run("merge", *names.split(), "-o", OUT)
    assert (result.returncode, OUT.read_text()) == (2, "precious\n")
    for line, complaint in zip(result.stderr.splitlines(), complaints, strict=True):
        assert line.startswith(f"faultmap: {complaint}")


def test_merge_mixes_cpu_models_only_when_told():
    names = write_shards(2)
    edit_manifest("s1", cpu="Other-1-2")
    assert "with the CPU model 'Other-1-2'" in run("merge", *names).stderr
    assert run("merge", "--mixed-cpus", *names).stdout == run(*RUN).stdout


def test_merge_accepts_another_version_and_says_so():
    names = write_shards(2)
    edit_manifest("s1", faultmap="0.0.0", options_hash="0")
    merged = run("merge", *names)
    assert merged.stdout == run(*RUN).stdout
    assert merged.stderr.startswith("faultmap: s1 was written by faultmap 0.0.0, and s0 by ")


def test_merge_says_when_it_cannot_compare_inputs():
    for shard in range(2):
        run("annotate", f"--shard={shard}/2", f"-os{shard}", stdin="90\nfc\n")
    merged = run("merge", "s0", "s1")
    assert (merged.returncode, merged.stdout.count("\n")) == (0, 2)
    assert merged.stderr.startswith("faultmap: the shards read from pipes")


def test_merge_without_manifests_goes_by_index():
    for shard in range(3):
        Path(f"s{shard}").write_text(run(*RUN, "--shard", f"{shard}/3").stdout)
    merged = run("merge", "s2", "-", "s1", stdin=Path("s0").read_text())
    assert (merged.returncode, merged.stdout) == (1, run(*RUN).stdout)
    assert "no manifests" in merged.stderr
    os.truncate("s2", size_of(Path("s2")) - 1)
    for names, message in [("s0 s1", "no file has the record with index 2"),
                           ("s0 s0", "s0:1: index 0 comes a second time"),
                           ("s0 in.hex", "in.hex:1: not a record"),
                           ("s0 s1 s2", "s2:16: the record is cut off")]:
        result = run("merge", *names.split())
        assert result.returncode == 2 and message in result.stderr


def stream_through(process, lines):
    """Returns the statuses. The input stays open, so that the process can still be examined."""
    def feed():
        process.stdin.write(lines)
        process.stdin.flush()

    feeder = threading.Thread(target=feed)
    feeder.start()
    statuses = {json.loads(process.stdout.readline())["status"] for _ in range(lines.count("\n"))}
    feeder.join()
    return statuses


def peak_kib(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_memory_does_not_grow_with_the_input():
    lines = [f"ba{i:08x}\n" for i in range(33000 * SCALE)]
    with started("annotate", ONE_PASS, "-j1", "--cache-size", 1) as process:
        stream_through(process, "".join(lines[:3000 * SCALE]))
        early = peak_kib(process)
        stream_through(process, "".join(lines[3000 * SCALE:]))
        assert peak_kib(process) < early + 2048


def test_failing_snippets_leave_no_child_descriptor_or_core():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    def descriptors():
        return len(os.listdir(f"/proc/{process.pid}/fd"))

    endings = [NULL_LOAD, "0f0b", "cc", "f4", "0f05", "31c9f7f1", "31c0ffe0"]
    lines = "".join(f"ba{i:08x}{endings[i % len(endings)]}\n" for i in range(500 * SCALE))
    with started("annotate", "-j1", preexec_fn=limit) as process:
        ask(process, NULL_LOAD)
        before = descriptors()
        assert stream_through(process, lines) == {
            "null-access", "illegal-instruction", "trap", "privileged", "syscall", "divide-error",
            "escaped"}
        ask(process, NULL_LOAD + "90")
        assert descriptors() == before
        process.stdin.close()
        assert process.wait(PATIENCE) == 1
        assert session_states(process.pid) == {}
    assert os.listdir() == ["in.hex"]
