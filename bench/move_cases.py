"""The benchmark's cases for moving jobs. Each trial has a daemon and emulated GPUs of its own.

The workloads and seeds were fixed before the policy first ran them. Moves cost what the emulator
charges by default. The trials mostly sleep, so those of all the chosen cases run side by side.
"""

import random
import re
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, Callable, Dict, List, Sequence, Tuple

from figures import Figure
from loads import Window, start_together
from rig import PATIENCE_S, Failure, Json, Rig, Unavailable, wait_until
from trials import (KERNEL_US, Outcome, Plan, config_with, count_moves, json_lines, try_out,
                    watch)

SEEDS = (1, 2, 3)
FOUR_GPUS = "v100:4"
ALL_FOR_LOAD = config_with("balance", "gather", "rotate")
STATIC = config_with()
STEADY_S = 330
N_DISTURBANCES = 100

Trial = Callable[[Path], Any]


@dataclass
class MoveCase:
    title: str
    trials: Sequence[Trial]
    judge: Callable[[List[Any]], List[Figure]]
    _futures: List["Future[Any]"] = field(default_factory=list)

    def begin(self, rig: Rig) -> None:
        if rig.emulate and not self._futures:
            pool = ThreadPoolExecutor(len(self.trials))
            self._futures = [pool.submit(trial, rig.prefix) for trial in self.trials]
            pool.shutdown(wait=False)

    def run(self, rig: Rig, window: Window) -> List[Figure]:
        if not rig.emulate:
            raise Unavailable("runs on emulated GPUs only")
        self.begin(rig)
        return self.judge([future.result() for future in self._futures])


def changing_jobs(seed: int, n_jobs: int, hold_mib: int) -> List[Plan]:
    """Jobs 3 s apart, of four phases of 20 to 50 s each. Three phases in ten are heavy."""
    dice = random.Random(seed)

    def phase() -> Tuple[float, float]:
        demand = dice.uniform(0.6, 0.95) if dice.random() < 0.3 else dice.uniform(0.05, 0.15)
        return demand, dice.uniform(20, 50)

    return [Plan(3 * i, [phase() for _ in range(4)], hold_mib) for i in range(n_jobs)]


def light_jobs(seed: int) -> List[Plan]:
    dice = random.Random(seed)
    return [Plan(3 * i, [(dice.uniform(0.05, 0.15), 240)]) for i in range(6)]


def in_pairs(workloads: Sequence[List[Plan]]) -> List[Trial]:
    return [partial(try_out, gpus=FOUR_GPUS, config=config, plans=plans)
            for plans in workloads for config in (ALL_FOR_LOAD, STATIC)]


def falls(ours: Sequence[float], static: Sequence[float]) -> List[float]:
    """Returns by how many percent the figure falls: on average over the seeds, and at best."""
    percents = [100 * (1 - new / old) if old > 0 else 0 for new, old in zip(ours, static)]
    return [mean(percents), max(percents)]


def judge_changing(workloads: Sequence[List[Plan]], overload_target: float, time_target: float,
                   paper: str, outcomes: List[Outcome]) -> List[Figure]:
    ours, static = outcomes[::2], outcomes[1::2]
    overloads = [[outcome.overloaded_s() for outcome in side] for side in (ours, static)]
    times = [[outcome.mean_run_time_s() for outcome in side] for side in (ours, static)]
    alone = [mean(plan.alone_s() for plan in plans) for plans in workloads]
    overload_fall, time_fall = falls(*overloads), falls(*times)

    def against(fall: List[float], target: float) -> Tuple[str, Any]:
        return (f"{target:g}", fall[0] >= target) if target else ("", None)

    time_text, time_met = against(time_fall, time_target)
    return [Figure("Overloaded, by seed", "GPU-s", overloads[0], overloads[1], digits=0),
            Figure("Its fall: mean / best", "%", overload_fall, [],
                   *against(overload_fall, overload_target)),
            Figure("The fall if moves were free and instant", "%",
                   falls([outcome.least_overloaded_s() for outcome in static], overloads[1]), []),
            Figure("The fall of the demand beyond a full GPU", "%",
                   falls(*([outcome.excess_s() for outcome in side] for side in (ours, static))),
                   []),
            Figure("Mean run time, by seed", "s", times[0], times[1], digits=0),
            Figure("Its fall: mean / best", "%", time_fall, [], f"{time_text} {paper}".strip(),
                   time_met),
            Figure("The fall if every job had a GPU to itself", "%", falls(alone, times[1]), []),
            Figure("Moves, by seed", "", [outcome.n_moves for outcome in ours],
                   [outcome.n_moves for outcome in static], digits=0)]


def changing_case(title: str, n_jobs: int, hold_mib: int, overload_target: float,
                  time_target: float, paper: str) -> MoveCase:
    workloads = [changing_jobs(seed, n_jobs, hold_mib) for seed in SEEDS]
    return MoveCase(title, in_pairs(workloads),
                    partial(judge_changing, workloads, overload_target, time_target, paper))


def judge_light(outcomes: List[Outcome]) -> List[Figure]:
    ours, static = outcomes[::2], outcomes[1::2]
    energies = [[outcome.energy_j() / 1000 for outcome in side] for side in (ours, static)]
    slowdowns = [100 * (new / old - 1) for one, other in zip(ours, static)
                 for new, old in zip(one.run_times_s, other.run_times_s)]
    fall = falls(*energies)
    return [Figure("Energy, by seed", "kJ", energies[0], energies[1]),
            Figure("Its fall: mean / best", "%", fall, [], "15 (DCUDA: 13.3)", fall[0] >= 15),
            Figure("GPU time with no process, by seed", "%",
                   [100 * outcome.empty_part() for outcome in ours],
                   [100 * outcome.empty_part() for outcome in static], digits=0),
            Figure("Jobs are slower by: mean / worst", "%", [mean(slowdowns), max(slowdowns)], [],
                   "under 5", max(slowdowns) < 5)]


def busy(rig: Rig, *more: str) -> List[str]:
    return [str(rig.examples / "spin"), "--kernel-us", str(KERNEL_US), "--batch", "1",
            "--queue", "2", *more]


def three_on_two(prefix: Path, config: str) -> Tuple[List[float], float]:
    """Returns each job's work and the time for which jobs were on no GPU, in percent."""
    with Rig(prefix, "v100:2", config) as rig:
        start_file = rig.folder / "start"
        jobs = [rig.start(busy(rig, *Window(STEADY_S, 0).arguments(start_file)),
                          ["--gpu-mem", "1G"]) for _ in range(3)]
        start_together(start_file, jobs, len(jobs))
        work = [100 * job.report(STEADY_S + PATIENCE_S)["window_work_s"] / STEADY_S for job in jobs]
        stopped_s = sum(move["cost_s"] for job in jobs for move in rig.record(job)["moves"])
        return work, 100 * stopped_s / STEADY_S / len(jobs)


def steady_mix(prefix: Path) -> Outcome:
    demands = (0.9, 0.7, 0.5, 0.4, 0.05, 0.1, 0.3, 0.3)
    return try_out(prefix, FOUR_GPUS, ALL_FOR_LOAD,
                   [Plan(0.5 * i, [(demand, 200)]) for i, demand in enumerate(demands)])


def settled_moves(outcome: Outcome, after_s: float, until_s: float) -> int:
    """Counts the processes that NVML finds on another GPU within that part of the trial."""
    places: Dict[int, int] = {}
    count = 0
    for reading in outcome.readings:
        is_within = after_s <= reading["at_s"] - outcome.readings[0]["at_s"] < until_s
        for index, gpu in enumerate(reading["gpus"]):
            for pid in gpu["pids"]:
                count += is_within and places.get(pid, index) != index
                places[pid] = index
    return count


def judge_steady(results: List[Any]) -> List[Figure]:
    (work, stopped), (static_work, _), mix = results
    lost, n_late = 100 * (1 - sum(work) / sum(static_work)), settled_moves(mix, 40, 195)
    return [Figure("Eight unequal jobs: moves in the first 40 s / later", "",
                   [settled_moves(mix, 0, 40), n_late], [], "none later", n_late == 0, digits=0),
            Figure("Three equal jobs on two GPUs: shares", "% of a GPU", work, static_work),
            Figure("Work lost to the rotation", "%", [lost], [], "under 2", lost < 2),
            Figure("Time that jobs stand still, by their histories", "%", [stopped], [], "under 2",
                   stopped < 2)]


def after_emptying(prefix: Path) -> float:
    """Returns the seconds from a GPU's last process going until one of two busy jobs is on it."""
    with Rig(prefix, "v100:2", ALL_FOR_LOAD) as rig:
        rig.call("run", "--", "true")
        watcher = watch(rig)
        rig.start(busy(rig, "--seconds", "15"), [])

        def counts() -> List[Tuple[float, List[int]]]:
            return [(reading["at_s"], sorted(len(gpu["pids"]) for gpu in reading["gpus"]))
                    for reading in json_lines(watcher.stdout)]

        def first(wanted: List[int], after_s: float = 0) -> float:
            def times() -> List[float]:
                return [at_s for at_s, found in counts() if found == wanted and at_s > after_s]

            wait_until(times, f"{wanted} processes on the GPUs", 2 * PATIENCE_S)
            return times()[0]

        first([0, 1])
        for _ in range(2):
            rig.start(busy(rig), ["--gpu-mem", "1G"])
        emptied_s = first([0, 2], first([1, 2]))
        return first([1, 1], emptied_s) - emptied_s


def judge_emptying(times_s: List[float]) -> List[Figure]:
    return [Figure("Until one runs there: mean / worst", "s", [mean(times_s), max(times_s)], [],
                   "within 30", max(times_s) <= 30)]


def train(prefix: Path, n_disturbances: int) -> Tuple[str, int]:
    """Returns the trainer's checksum, and how often it was suspended or moved before its end."""
    dice = random.Random(SEEDS[0])
    with Rig(prefix, FOUR_GPUS, STATIC) as rig:
        rig.call("run", "--", "true")
        trainer = rig.start([str(rig.examples / "train"), "--steps", "9000", "--pause-us", "10000"],
                            ["--gpu-mem", "1G"])
        wait_until(trainer.stdout.read_text, "the trainer to start")
        job: Json = rig.record(trainer)
        for _ in range(n_disturbances):
            time.sleep(dice.uniform(0, 0.4))
            trainer.require_running()
            if dice.random() < 0.5:
                rig.call("suspend", str(job["id"]))
                rig.call("resume", str(job["id"]))
            else:
                others = sorted({0, 1, 2, 3} - set(job["gpus"]))
                rig.call("migrate", str(job["id"]), "--to", str(dice.choice(others)))
            wait_until(lambda: not rig.ask("show", str(job["id"]))["move"], "the move to end")
            job = rig.ask("show", str(job["id"]))
        checksum = re.search(r'checksum"?:? "?(\w+)', trainer.finish(3 * PATIENCE_S))
        if not checksum:
            raise trainer.failure("printed no checksum")
        if n_disturbances and count_moves(rig) == 0:
            raise Failure("the trainer never changed its GPU")
        moves = rig.record(trainer)["moves"]
        return checksum[1], sum(move["way"] != "resume" and not move["failure"] for move in moves)


def judge_training(results: List[Tuple[str, int]]) -> List[Figure]:
    (checksum, n_moves), (undisturbed, _) = results
    return [Figure("Suspensions and moves", "", [n_moves], [0], str(N_DISTURBANCES),
                   n_moves == N_DISTURBANCES, digits=0),
            Figure("Checksums that differ", "", [checksum != undisturbed], [], "none",
                   checksum == undisturbed, digits=0)]


MOVE_CASES = {
    "checksum": MoveCase(f"The trainer, after {N_DISTURBANCES} random suspensions and moves",
                         [partial(train, n_disturbances=count) for count in (N_DISTURBANCES, 0)],
                         judge_training),
    "balance": changing_case("10 jobs of changing demand on 4 GPUs, beside static placement",
                             10, 0, 80, 45, "(DCUDA: 42.1)"),
    "heavy": changing_case("8 such jobs of 7 GiB each, two to a GPU", 8, 6800, 0, 0, "(DCUDA: 67)"),
    "gather": MoveCase("6 light jobs on 4 GPUs, beside static placement",
                       in_pairs([light_jobs(seed) for seed in SEEDS]), judge_light),
    "steady": MoveCase("Steady load, beside static placement",
                       [partial(three_on_two, config=ALL_FOR_LOAD),
                        partial(three_on_two, config=STATIC), steady_mix], judge_steady),
    "emptied": MoveCase("A GPU empties while two busy jobs share another", 3 * [after_emptying],
                        judge_emptying),
}
