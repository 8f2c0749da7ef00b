#!/usr/bin/env python3
"""Prints a page of the manual as a man page, so that both have one source.

usage: from_markdown.py VERSION NAME.SECTION SUMMARY PAGE

General converters keep tables, whose long cells are unreadable in 80 columns. Here a row becomes
a tagged paragraph.
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path


def literal(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return r"\&" + text if text.startswith(".") else text


def prose(text: str) -> str:
    text = literal(re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text))
    return re.sub(r"`([^`]+)`|\*\*([^*]+)\*\*", r"\\%\\fB\1\2\\fR", text)


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def table(rows: list[str]) -> Iterator[str]:
    headings = cells(rows[0])[1:]
    for tag, *values in map(cells, rows[2:]):
        if len(headings) > 1:
            values = [f"{name}: {value}" for name, value in zip(headings, values) if value]
        yield from [".TP", prose(tag), "\n.br\n".join(map(prose, values))]


def convert(markdown: str) -> Iterator[str]:
    after_heading = True
    for match in re.finditer(r"^```(?s:.*?)^```|^#.*|(?:^(?!```).+\n?)+", markdown, re.MULTILINE):
        block = match[0]
        lines = block.splitlines()
        paragraph = [] if after_heading else [".PP"]
        after_heading = block.startswith("#")
        if block.startswith("```"):
            yield from [*paragraph, ".RS 4", ".EX", *map(literal, lines[1:-1]), ".EE", ".RE"]
        elif block.startswith("###"):
            yield ".SS " + prose(block.lstrip("# "))
        elif block.startswith("##"):
            yield ".SH " + prose(block.lstrip("# ").upper())
        elif block.startswith("#"):
            yield ".SH DESCRIPTION"
        elif block.startswith("|"):
            yield from table(lines)
        else:
            yield from [] if block.startswith("- ") else paragraph
            for line in lines:
                yield ".IP \\(bu 2\n" + prose(line[2:]) if line[:2] == "- " else prose(line.strip())


def main(version: str, file_name: str, summary: str, page: str) -> None:
    name, section = file_name.rsplit(".", 1)
    changed = float(os.environ.get("SOURCE_DATE_EPOCH", os.path.getmtime(page)))
    date = time.strftime("%Y-%m-%d", time.gmtime(changed))
    print(f'.TH {name.upper()} {section} {date} "faultmap {version}"', ".ad l", sep="\n")
    print(".SH NAME", rf"{name} \- {summary}", sep="\n")
    print(*convert(Path(page).read_text(encoding="utf-8")), sep="\n")
    print(".SH SEE ALSO", ".BR faultmap (1),", ".BR libfaultmap (3)", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
