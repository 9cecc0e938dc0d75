"""What a check is, what it finds, and the steps that several checks take."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, List, Optional, Sequence

from figures import Figure
from loads import Load, Window, saturating, start_together
from rig import Json, Process, Rig

PROGRAMS = Path(__file__).resolve().parent / "programs"
MIB = 1 << 20


@dataclass
class Findings:
    """A wrong fact fails a check. A figure depends on timing, so it counts only on real GPUs."""

    facts: List[str] = field(default_factory=list)
    wrong: List[str] = field(default_factory=list)
    figures: List[Figure] = field(default_factory=list)

    def expect(self, holds: object, fact: str) -> None:
        (self.facts if holds else self.wrong).append(fact)


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    run: Callable[[Rig, Window, Findings], None]
    timeout_s: int = 45
    n_gpus: int = 1
    modules: Sequence[str] = ()  # Python packages that bring the CUDA runtime, and need a real GPU
    needs_compiler: bool = False


def start_rival(rig: Rig, n_gpus: int = 1) -> Process:
    """Starts a job that saturates the GPUs until the check ends."""
    load = Load(saturating(1000), n_gpus=n_gpus)
    start_file = rig.folder / f"{rig.new_name()}-start"
    rival = rig.start([*load.command(rig), "--start-file", str(start_file)], load.options())
    start_together(start_file, [rival], 1)
    return rival


def expect_no_escape(rig: Rig, job: Process, findings: Findings) -> None:
    """A refusal at the cap is what should happen. Any other warning is of something unseen."""
    escapes = [warning for warning in rig.record(job)["warnings"]
               if "refused at the cap" not in warning]
    findings.expect(not escapes, f"warnings of escapes: {'; '.join(escapes) or 'none'}")


def ask_nvml(rig: Rig, gpu: Optional[Json] = None) -> Json:
    """Returns what NVML itself says of a GPU, by default the first in use."""
    command = [sys.executable, str(PROGRAMS / "ask_nvml.py"), (gpu or rig.gpus_in_use[0])["uuid"]]
    return rig.start(command, None).report()
