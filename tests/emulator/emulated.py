"""Running programs on the installed emulator."""

import os
import subprocess
from pathlib import Path
from typing import Dict, Union


def emulator_folder() -> Path:
    return Path(os.environ["FAIRSLICE_TEST_PREFIX"]) / "lib" / "fairslice" / "emulator"


def set_up(spec: str, state: Path) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([emulator_folder() / "setup", spec, state],
                          capture_output=True, text=True)


def environment(state: Path) -> Dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CUDA_")}
    return {**inherited,
            "FAIRSLICE_EMULATOR": str(state), "LD_LIBRARY_PATH": str(emulator_folder())}


def run(state: Path, *argv: Union[str, Path], **variables: str) -> str:
    """Returns the output of a program, which must succeed."""
    done = subprocess.run(argv, env={**environment(state), **variables},
                          capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
