"""Where results go, when they get there, and what happens when they cannot."""

import json
import os
import resource
import subprocess

import pytest
from harness import FAULTMAP, json_lines, records, run
from running import (LOAD, NULL_LOAD, ONE_PASS, PATIENCE, SPIN, ask, blocks, manifest,
                     session_states, size_of, started, wait_until)

MIXED = f"{LOAD}\n{NULL_LOAD}\n488b06\n"


def test_an_open_pipe_gets_each_answer():
    with started("annotate") as process:
        for index, code in enumerate([LOAD, NULL_LOAD, "4x", LOAD]):
            assert ask(process, code)["index"] == index
        process.stdin.close()
        assert process.wait(PATIENCE) == 1


def test_a_slow_snippet_holds_back_no_earlier_record():
    with started("annotate", "--hex", LOAD, "--hex", SPIN, "--timeout", 600000) as process:
        assert json.loads(process.stdout.readline())["hex"] == LOAD
        assert process.poll() is None


@pytest.mark.parametrize("words", [["annotate", "--hex", LOAD], ["--version"], ["verify", "-h"]])
def test_a_failed_write_names_its_cause(words):
    with open("/dev/full", "w") as full:
        result = subprocess.run([FAULTMAP, *words], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr == "faultmap: cannot write to standard output: No space left on device\n"


def test_a_closed_standard_output_is_a_failed_write():
    result = run("annotate", "--hex", LOAD, preexec_fn=lambda: os.close(1))
    assert result.returncode == 2
    assert result.stderr == "faultmap: cannot write to standard output: Bad file descriptor\n"


def test_a_closed_pipe_leaves_no_child():
    with started("annotate") as process:
        ask(process, NULL_LOAD)
        assert len(session_states(process.pid)) > 1
        process.stdout.close()
        print(LOAD, file=process.stdin, flush=True)
        assert process.wait(PATIENCE) == 2
        assert session_states(process.pid) == {}
        assert process.stderr.read() == "faultmap: cannot write to standard output: Broken pipe\n"


def test_an_output_that_does_not_block_loses_nothing():
    result = run("annotate", ONE_PASS, stdin=blocks(1500),
                 preexec_fn=lambda: os.set_blocking(1, False))
    assert [json.loads(line)["index"] for line in result.stdout.splitlines()] == [*range(1500)]


def test_a_file_gets_the_same_bytes_and_loses_its_old_ones(tmp_path):
    output = tmp_path / "out"
    output.write_text("old\n" * 10000)
    assert run("annotate", "-o", output, stdin=MIXED).stdout == ""
    assert output.read_text() == run("annotate", stdin=MIXED).stdout
    assert run("annotate", "-o", output).returncode == 0
    assert output.read_text() == ""


def test_a_typed_snippet_gets_no_manifest_and_leaves_no_stale_one(tmp_path):
    output = tmp_path / "out"
    run("annotate", "--hex", LOAD, "-o", output)
    assert os.listdir(tmp_path) == ["out"]
    run("annotate", "-o", output, stdin=MIXED)
    assert manifest(output)["count"] == 3
    run("annotate", "--hex", LOAD, "-o", output)
    assert manifest(output)["count"] == 1


@pytest.mark.parametrize("words, status", [([], 1), (["--shard=0/2"], 2)])
def test_a_file_with_the_manifests_name_is_not_replaced(words, status, tmp_path):
    other = tmp_path / "app.manifest"
    other.write_text("<assembly/>\n")
    result = run("annotate", "-o", tmp_path / "app", *words, stdin=MIXED)
    assert result.returncode == status and str(other) in result.stderr
    assert other.read_text() == "<assembly/>\n"


def few_descriptors():
    """Enough to open the input and the output, but not to start a sandbox."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (7, 7))


@pytest.mark.parametrize("words, before_exec", [
    (["missing.csv"], None),
    (["--hex", LOAD, "--timeout", "soon"], None),
    (["--hex", LOAD, "--connect", "missing.socket"], None),
    (["--hex", LOAD, "--output-dir", "old/d"], None),
    (["--hex", LOAD], few_descriptors),
])
def test_a_run_that_fails_to_start_changes_nothing(words, before_exec, tmp_path):
    (tmp_path / "old").write_text("precious\n")
    for name in ["old", "new"]:
        result = run("annotate", *words, "-o", name, cwd=tmp_path, preexec_fn=before_exec)
        assert result.returncode == 2
        assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "precious\n"}


@pytest.mark.parametrize("command, message", [
    ("annotate d/0.s -o d/0.s", "d/0.s is also an input"),
    ("annotate d/0.s -o link", "link is also an input"),
    ("annotate -o d/0.s < d/0.s", "d/0.s is also an input"),
    ("annotate d/0.s >> d/0.s", "standard output is also an input"),
    ("annotate d -o d/new", "d/new is in the input folder d"),
    ("annotate d --output-dir d/", "d/ is also an input"),
    ("annotate d --output-dir d/a/b", "d/a/b is in the input folder d"),
    ("annotate . --output-dir new", "new is in the input folder ."),
    ("annotate . -o d/new", "d/new is in the input folder ."),
    ("annotate d/0.s --output-dir d", "files written to d could replace the input d/0.s"),
    ("extract d/0.s -o d/0.s", "d/0.s is also an input"),
    ("merge d/0.s -o d/0.s", "d/0.s is also an input"),
])
def test_an_input_is_never_an_output(command, message, tmp_path):
    source = tmp_path / "d" / "0.s"
    source.parent.mkdir()
    source.write_text("nop\n")
    (tmp_path / "link").symlink_to(source)
    result = subprocess.run(["sh", "-c", f'"$0" {command}', FAULTMAP], cwd=tmp_path, text=True,
                            capture_output=True)
    assert (result.returncode, result.stderr) == (2, f"faultmap: {message}\n")
    assert list(source.parent.iterdir()) == [source] and source.read_text() == "nop\n"


def test_two_runs_cannot_share_an_output(tmp_path):
    output = tmp_path / "out"
    with started("annotate", "-o", output) as first:
        print(LOAD, file=first.stdin, flush=True)
        wait_until(lambda: size_of(output))
        second = run("annotate", "--hex", "90", "-o", output)
        assert second.returncode == 2
        assert second.stderr == f"faultmap: another run is writing to {output}\n"
        first.stdin.close()
        assert first.wait(PATIENCE) == 0
    assert json.loads(output.read_text())["hex"] == LOAD


@pytest.mark.parametrize("lines, kept", [
    ("", 0), (NULL_LOAD, 0), (f"{NULL_LOAD}\n{LOAD}\n{NULL_LOAD}", 1), (MIXED, 2)])
def test_gematria_is_one_array(lines, kept):
    result = run("annotate", "--format", "gematria", stdin=lines)
    assert len(json.loads(result.stdout)) == kept
    assert result.stderr.count(": null-access: ") == lines.count(NULL_LOAD)


def test_snippet_files_are_printed_and_failures_named():
    result = run("annotate", "--format", "exegesis", "-q", stdin=MIXED)
    assert result.returncode == 1
    assert result.stdout.count("# hex: ") == 2
    (complaint,) = result.stderr.splitlines()
    assert complaint.startswith("faultmap: -:2: null-access: movq (%rax), %rbx")


@pytest.mark.parametrize("count, warnings", [(1, 0), (3, 1)])
def test_several_snippet_files_in_one_output_get_a_warning(count, warnings):
    result = run("annotate", "--format", "exegesis", stdin="90\n" * count)
    assert result.stderr.count("use --output-dir for several") == warnings


def test_snippet_files_go_to_a_folder_and_records_to_the_output(tmp_path):
    folder = tmp_path / "new" / "folder"
    records("annotate", "--output-dir", folder, stdin="90\n90\n")
    found = records("annotate", "--format", "exegesis", "--output-dir", folder, stdin=MIXED)
    assert [(each["status"], each["target"]) for each in found] == [
        ("ok", "exegesis"), ("null-access", "exegesis"), ("ok", "exegesis")]
    assert sorted(os.listdir(folder)) == ["0.s", "2.s"]
    printed = run("annotate", "--format", "exegesis", stdin=MIXED).stdout
    assert printed == (folder / "0.s").read_text() + "\n" + (folder / "2.s").read_text()


def test_a_line_with_another_target_is_bad_input_and_the_batch_goes_on(tmp_path):
    lines = json_lines([{"hex": LOAD, "options": {"target": "native"}}, {"hex": LOAD}])
    first, second = records("annotate", "--output-dir", tmp_path, stdin=lines)
    assert (first["status"], second["status"]) == ("bad-input", "ok")
    assert first["message"] == "the exegesis format needs the exegesis target, not native"


def test_extract_names_a_bad_file_and_goes_on(tmp_path):
    (tmp_path / "text").write_text("90\n")
    result = run("extract", tmp_path / "text", FAULTMAP, "--symbol", "main")
    assert result.returncode == 1
    assert result.stderr.startswith(f"faultmap: {tmp_path}/text")
    assert {json.loads(line)["symbol"] for line in result.stdout.splitlines()} == {"main"}
