"""Adds up JUnit reports into the line "N passed, N failed"."""

import sys
from xml.etree import ElementTree


def main(paths: list[str]) -> int:
    passed = failed = 0
    for path in paths:
        for case in ElementTree.parse(path).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                failed += 1
            elif "skipped" not in outcomes:
                passed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
