"""Known loads, and how much work each finishes in a window common to all of them."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import List, Optional, Sequence

from rig import PATIENCE_S, Failure, Process, Rig, wait_until

# A saturating load keeps four batches of about this length in flight, whatever its kernels' length.
BATCH_US = 4000
# Room for a real context, which is larger than an emulated one.
MEMORY_PER_JOB = "1G"


@dataclass(frozen=True)
class Load:
    """Arguments of the example `spin`, and the terms of its job."""

    arguments: Sequence[str]
    weight: float = 1
    limit_percent: Optional[int] = None
    n_gpus: int = 1

    def command(self, rig: Rig) -> List[str]:
        return [str(rig.examples / "spin"), "--gpus", str(self.n_gpus), *self.arguments]

    def options(self) -> List[str]:
        limit = ["--gpu-limit", str(self.limit_percent)] if self.limit_percent else []
        return ["--gpus", str(self.n_gpus), "--gpu-mem", MEMORY_PER_JOB,
                "--weight", str(self.weight), *limit]

    def n_processes(self) -> int:
        return self.n_gpus if "--ranks" in self.arguments else 1


@dataclass(frozen=True)
class Window:
    """The extent of a measurement: in time for a load, and in jobs for the queue."""

    seconds: float
    warm_up_s: float
    n_jobs: int = 1000

    def arguments(self, start_file: Path) -> List[str]:
        return ["--seconds", str(self.seconds), "--warm-up", str(self.warm_up_s),
                "--start-file", str(start_file)]


def saturating(kernel_us: int, *more: str) -> List[str]:
    return ["--kernel-us", str(kernel_us), "--batch", str(max(1, BATCH_US // kernel_us)),
            "--queue", "4", *more]


def synchronising(kernel_us: int, batch: int = 1, pause_us: int = 0) -> List[str]:
    return ["--kernel-us", str(kernel_us), "--batch", str(batch), "--queue", "1",
            "--pause-us", str(pause_us)]


def start_together(start_file: Path, processes: Sequence[Process], n_ready: int) -> None:
    """Waits until `n_ready` processes have set themselves up, and gives them a time to start."""
    def all_are_ready() -> bool:
        for process in processes:
            process.require_running()
        return len(list(start_file.parent.glob(f"{start_file.name}.*"))) >= n_ready

    wait_until(all_are_ready, "the jobs to run side by side")
    start_file.write_text(f"{time.clock_gettime_ns(time.CLOCK_MONOTONIC) + 100_000_000}\n")


def measure(rig: Rig, loads: Sequence[Load], window: Window, bare: bool) -> List[float]:
    """Runs the loads together. Returns the work that each finished, in percent of the window."""
    start_file = rig.folder / f"{rig.new_name()}-start"
    processes = [rig.start(load.command(rig) + window.arguments(start_file),
                           None if bare else load.options()) for load in loads]
    start_together(start_file, processes, sum(load.n_processes() for load in loads))
    reports = [process.report(window.warm_up_s + window.seconds + PATIENCE_S)
               for process in processes]
    if not bare and len({tuple(rig.record(process)["gpus"]) for process in processes}) > 1:
        raise Failure("the jobs did not run on the same GPUs")
    return [100 * report["window_work_s"] / window.seconds for report in reports]
