"""One workload twice: on the real daemon with emulated GPUs, and in the simulator."""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import List, Tuple

from figures import Figure
from move_cases import MoveCase
from rig import PATIENCE_S, Process, Rig
from simulator import Simulator
from trials import KERNEL_US

N_JOBS = 30
N_GPUS = 4
SEED = 1
CONTEXT_MIB = 512


@dataclass(frozen=True)
class TwinJob:
    submit_s: float
    duration_s: float
    n_gpus: int
    mem_mib: int  # 0 for whole GPUs
    utilisation: float

    def row(self) -> str:
        memory = f"{self.mem_mib}M" if self.mem_mib else ""
        return f"{self.submit_s},{self.duration_s},{self.n_gpus},{memory},{self.utilisation}\n"

    def start(self, rig: Rig) -> Process:
        step_us = KERNEL_US / self.utilisation
        spin = [str(rig.examples / "spin"), "--gpus", str(self.n_gpus), "--batch", "1", "--queue",
                "1", "--kernel-us", str(KERNEL_US), "--pause-us", str(round(step_us - KERNEL_US)),
                "--kernels", str(round(1e6 * self.duration_s / step_us)), "--progress",
                "--hold-mib", str((self.mem_mib or 16000) - CONTEXT_MIB)]
        return rig.start(spin, ["--gpus", str(self.n_gpus),
                                "--gpu-mem", f"{self.mem_mib}M" if self.mem_mib else "whole"])


def draw_jobs() -> List[TwinJob]:
    dice = random.Random(SEED)
    return [TwinJob(5 * i, round(dice.uniform(15, 75)), 2 if i % 10 == 9 else 1,
                    dice.choice([0, 2048, 4096, 7168]), dice.choice([0.3, 0.5, 0.8, 1]))
            for i in range(N_JOBS)]


def both_ways(prefix: Path) -> Tuple[float, float]:
    jobs = draw_jobs()
    with Rig(prefix, f"v100:{N_GPUS}", "moves = trusted\n") as rig:
        rig.call("run", "--", "true")
        began_s, started = time.monotonic(), []
        for job in jobs:
            time.sleep(max(began_s + job.submit_s - time.monotonic(), 0))
            started.append(job.start(rig))
        for process in started:
            process.finish(10 * PATIENCE_S)
        real_s = mean(record["ended_at"] - record["submitted_at"]
                      for record in map(rig.record, started))
        trace = rig.folder / "trace.csv"
        trace.write_text("submit_s,duration_s,gpus,gpu_mem,utilisation\n"
                         + "".join(job.row() for job in jobs))
        result = Simulator(rig.program).run((str(trace), "--gpus", f"v100={N_GPUS}",
                                             "--restartable", "0"))
        return result["mean_jct_s"], real_s


def judge(results: List[Tuple[float, float]]) -> List[Figure]:
    [(simulated_s, real_s)] = results
    return [Figure("Mean completion: simulated, beside the daemon's", "s", [simulated_s], [real_s],
                   "within 10%", abs(simulated_s / real_s - 1) <= 0.1)]


TWIN_CASES = {"twin": MoveCase(f"{N_JOBS} jobs on {N_GPUS} GPUs, simulated and run", [both_ways],
                               judge)}
