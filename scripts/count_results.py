"""Adds up the cases in meson's and pytest's logs, for the last line of ./dev test.

Usage: count_results.py FOLDER N_FAILED_SUITES. Exits with 1 if anything failed or nothing ran.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree


def tap_outcomes(output: str) -> Iterator[str]:
    for line in output.splitlines():
        if line.startswith(("ok ", "not ok ")):
            if "# SKIP" in line.upper():
                yield "skipped"
            else:
                yield "passed" if line.startswith("ok") else "failed"


def meson_outcomes(log: Path) -> Iterator[str]:
    for line in log.read_text().splitlines():
        program = json.loads(line)
        cases = list(tap_outcomes(program["stdout"]))
        yield from cases
        if program["result"] not in ("OK", "SKIP"):
            # A crash, or a leak found at exit, fails the program and none of its cases.
            if "failed" not in cases:
                yield "failed"
        elif not cases:
            yield "passed" if program["result"] == "OK" else "skipped"


def pytest_outcomes(log: Path) -> Iterator[str]:
    for case in ElementTree.parse(log).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


def main() -> int:
    folder, n_failed_suites = Path(sys.argv[1]), int(sys.argv[2])
    counts: Counter[str] = Counter()
    for log in folder.glob("*.json"):
        counts.update(meson_outcomes(log))
    for log in folder.glob("*.xml"):
        counts.update(pytest_outcomes(log))

    n_failed = max(counts["failed"], n_failed_suites)
    if not counts:
        print("No test ran.")
    print(f"{counts['passed']} passed, {n_failed} failed, {counts['skipped']} skipped")
    return 1 if n_failed or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
