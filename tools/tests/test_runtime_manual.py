"""The runtime stands alone: its manual's example builds from what pkg-config says."""

import os
import re
import shlex
import subprocess

from harness import BUILD, ROOT

MANUAL = (ROOT / "docs" / "runtime.md").read_text()
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def output_of(*command, **variables):
    return subprocess.check_output(command, text=True, timeout=120, env={**os.environ, **variables})


def flags(*kinds):
    return shlex.split(output_of("pkg-config", *kinds, "faultmap-runtime",
                                 PKG_CONFIG_PATH=str(BUILD / "meson-uninstalled")))


def test_the_example_builds_and_runs(tmp_path):
    source, program = tmp_path / "example.c", tmp_path / "example"
    source.write_text(re.search(r"```c\n(.*?)```", MANUAL, re.DOTALL)[1])
    output_of("cc", "-O2", *WARNINGS, source, "-o", program, *flags("--cflags", "--libs"))
    assert output_of(program, LD_LIBRARY_PATH=str(BUILD / "runtime")) in ("hello\n", "goodbye\n")


def test_the_header_serves_cplusplus(tmp_path):
    source, program = tmp_path / "name.cc", tmp_path / "name"
    source.write_text("#include <faultmap-runtime.h>\n#include <stdio.h>\n"
                      "int main() { puts(fmrt_register_name(FMRT_R13)); }\n")
    output_of("c++", *WARNINGS, source, "-o", program, *flags("--cflags", "--libs"))
    assert output_of(program, LD_LIBRARY_PATH=str(BUILD / "runtime")) == "r13\n"
