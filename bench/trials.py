"""Jobs of changing demand on a daemon of their own, and what the jobs and NVML say happened."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterator, List, Sequence, Tuple

from rig import PATIENCE_S, Failure, Json, Process, Rig

# Long kernels need little of the host, so that many daemons can run side by side.
KERNEL_US = 20000
SWITCHES = ("balance", "gather", "rotate", "preempt")


def config_with(*switches: str) -> str:
    return "".join(f"{name} = {'on' if name in switches else 'off'}\n" for name in SWITCHES)


@dataclass(frozen=True)
class Plan:
    """One job: when it is submitted, and its (demand, seconds when alone) in turn."""

    arrives_s: float
    phases: Sequence[Tuple[float, float]]
    hold_mib: int = 0

    def alone_s(self) -> float:
        return sum(seconds for _, seconds in self.phases)

    def start(self, rig: Rig) -> Process:
        phases = [f"--phase={100 * demand:.2f}:{seconds:.2f}" for demand, seconds in self.phases]
        spin = [str(rig.examples / "spin"), "--kernel-us", str(KERNEL_US), "--batch", "1",
                "--hold-mib", str(self.hold_mib), *phases]
        return rig.start(["sh", "-c", 'echo "{\\"pid\\": $$}"; exec "$@"', "sh", *spin],
                         ["--gpu-mem", f"{self.hold_mib + 512}M"])


def json_lines(path: Path) -> List[Json]:
    lines = path.read_text().splitlines(keepends=True)
    return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]


def watch(rig: Rig) -> Process:
    """Starts to record the rig's emulated GPUs, outside the daemon."""
    return rig.start([sys.executable, "-S", str(Path(__file__).with_name("watch_nvml.py"))], None,
                     {"LD_LIBRARY_PATH": str(rig.prefix / "lib" / "fairslice" / "emulator"),
                      "FAIRSLICE_EMULATOR": str(rig.folder / "state" / "emulator")})


@dataclass(frozen=True)
class Outcome:
    run_times_s: List[float]  # from each job's submission to its last kernel
    phases: Dict[int, List[Json]]  # by pid, as each job printed them
    readings: List[Json]  # NVML's, from the first submission to the last end
    n_moves: int

    def mean_run_time_s(self) -> float:
        return sum(self.run_times_s) / len(self.run_times_s)

    def intervals(self) -> Iterator[Tuple[float, List[List[float]]]]:
        """Yields the length of each interval, and the demands of the jobs on each GPU."""
        def demand(pid: int, at_s: float) -> float:
            begun = [phase for phase in self.phases.get(pid, []) if phase["from_s"] <= at_s]
            return float(begun[-1]["demand"]) if begun else 0

        for now, then in zip(self.readings, self.readings[1:]):
            yield (then["at_s"] - now["at_s"],
                   [[demand(pid, now["at_s"]) for pid in gpu["pids"]] for gpu in now["gpus"]])

    def overloaded_s(self) -> float:
        return sum(seconds * sum(sum(demands) > 1 for demands in gpus)
                   for seconds, gpus in self.intervals())

    def excess_s(self) -> float:
        return sum(seconds * sum(max(sum(demands) - 1, 0) for demands in gpus)
                   for seconds, gpus in self.intervals())

    def least_overloaded_s(self) -> float:
        """The same with each job, largest first, on the least loaded GPU at every moment."""
        total_s = 0.0
        for seconds, gpus in self.intervals():
            loads = [0.0] * len(gpus)
            for demand in sorted((demand for demands in gpus for demand in demands), reverse=True):
                loads[loads.index(min(loads))] += demand
            total_s += seconds * sum(load > 1 for load in loads)
        return total_s

    def empty_part(self) -> float:
        """The part of all GPU time in which a GPU had no process."""
        return (sum(seconds * gpus.count([]) / len(gpus) for seconds, gpus in self.intervals())
                / sum(seconds for seconds, _ in self.intervals()))

    def energy_j(self) -> float:
        first, last = self.readings[0]["gpus"], self.readings[-1]["gpus"]
        return float(sum(end["energy_j"] - start["energy_j"] for start, end in zip(first, last)))


def count_moves(rig: Rig) -> int:
    return sum(job["migrations"] for job in rig.ask("ps", "--all"))


def try_out(prefix: Path, gpus: str, config: str, plans: Sequence[Plan]) -> Outcome:
    """Runs the jobs, which are in the order of their arrival, to their ends."""
    with Rig(prefix, gpus, config) as rig:
        # The first GPU job of a new daemon waits for the probe, which is no part of a trial.
        rig.call("run", "--", "true")
        watcher, began_s = watch(rig), time.monotonic()
        jobs = []
        for plan in plans:
            time.sleep(max(began_s + plan.arrives_s - time.monotonic(), 0))
            jobs.append((time.monotonic(), plan.start(rig)))
        run_times_s, phases = [], {}
        for submitted_s, job in jobs:
            job.finish(PATIENCE_S + sum(plan.alone_s() for plan in plans))
            header, *begun, report = json_lines(job.stdout)
            phases[header["pid"]] = begun
            run_times_s.append(begun[0]["from_s"] + report["elapsed_s"] - submitted_s)
        watcher.require_running()
        readings = json_lines(watcher.stdout)
        if len(readings) < 2:
            raise Failure("NVML gave no readings")
        return Outcome(run_times_s, phases, readings, count_moves(rig))
