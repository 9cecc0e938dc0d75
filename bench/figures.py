"""A measured figure beside its target, and how figures are shown."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import List, Optional, Sequence, Tuple

from rig import Rig


@dataclass(frozen=True)
class Figure:
    what: str
    unit: str
    with_fairslice: Sequence[float]
    without: Sequence[float]
    target: str = ""
    met: Optional[bool] = None  # None where there is no target
    digits: int = 1

    def cells(self) -> List[str]:
        def text(values: Sequence[float]) -> str:
            return " / ".join(f"{value:.{self.digits}f}" for value in values)

        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        what = f"{self.what} ({self.unit})" if self.unit else self.what
        return [what, text(self.with_fairslice), text(self.without), self.target, verdict]


FIGURE_HEADINGS = ["Figure", "With fairslice", "Without, or beside", "Target", "Result"]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Returns a Markdown table that also lines up in a terminal."""
    widths = [max(len(row[i]) for row in [headings, *rows]) for i in range(len(headings))]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |"
        for row in [headings, rule, *rows])


def describe_host() -> str:
    models = [line.split(":", 1)[1].strip()
              for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    return (f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else platform.machine()}"
            f", Linux {platform.release()}")


def processor_ticks() -> Tuple[int, int]:
    """Returns the processor time that a hypervisor has withheld, and the time that was used."""
    user, nice, system, _, _, irq, softirq, steal = map(
        int, Path("/proc/stat").read_text().split()[1:9])
    return steal, user + nice + system + irq + softirq


def describe_gpus(rig: Rig) -> str:
    types = sorted({gpu["type"] for gpu in rig.ask("gpus")})
    return f"{'emulated' if rig.emulate else 'real'} {', '.join(types)}"
