"""Runs the cases in cases_*.c, each in a process and on a machine of its own."""

import os
import re
from pathlib import Path

import pytest

from emulated import run, set_up

CASES = [(source.stem, case) for source in sorted(Path(__file__).parent.glob("cases_*.c"))
         for case in re.findall(r"cmocka_unit_test\((\w+)\)", source.read_text())]


@pytest.mark.parametrize("program, case", CASES)
def test_driver(program, case, tmp_path):
    set_up("v100:2,k80,move-cost=1", tmp_path).check_returncode()
    built = Path(os.environ["FAIRSLICE_TEST_BUILD"]) / "tests" / "emulator"
    assert f"[       OK ] {case}" in run(tmp_path, built / program, case)
