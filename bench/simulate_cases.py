"""The benchmark's cases for the simulator: whether it is right, and what it shows of the policy."""

import csv
from functools import partial
from statistics import geometric_mean
from typing import List, Sequence

from figures import Figure
from rig import Json
from simulator import (HELD_OUT, TUNING, Setting, SimulatedCase, Simulator, data, fall, philly,
                       throughput)

GAVEL_POLICIES = {"max_min_fairness_perf": "gavel", "max_min_fairness": "gavel-blind",
                  "fifo_perf": "gavel-fifo"}
GAVEL_WALL_S = 85
ARCHIVE = {"KTH": ("KTH-SP2-1996-2.1-cln.swf.gz", 100), "CTC": ("CTC-SP2-1996-3.1-cln.swf.gz", 338)}


def gavel_setting(row: Json) -> Setting:
    gpus = ",".join(f"{kind}={row[kind]}" for kind in ("v100", "p100", "k80"))
    return (data(f"gavel/traces/{row['trace'].replace('msr_', 'philly-')}.trace"), "--gpus", gpus,
            "--speeds", data("gavel/simulation_throughputs.json"), "--free-rounds",
            "--reallocate", row["min_reset_s"])


def like_gavel(simulator: Simulator) -> List[Figure]:
    with open(data("gavel-results/sim_summary.csv"), newline="") as table:
        rows = [row for row in csv.DictReader(table) if row["policy"] in GAVEL_POLICIES]
    results = simulator.run_all([(gavel_setting(row), GAVEL_POLICIES[row["policy"]])
                                 for row in rows])
    figures = []
    for theirs, ours in GAVEL_POLICIES.items():
        errors = [100 * (result["mean_jct_s"] / float(row["avg_jct_s"]) - 1)
                  for row, result in zip(rows, results) if row["policy"] == theirs]
        figures.append(Figure(f"{ours}: mean completion against {len(errors)} of Gavel's own, "
                              "lowest / highest", "%", [min(errors), max(errors)], [], "within 10",
                              all(abs(error) <= 10 for error in errors)))
    return figures


def one_tenant(simulator: Simulator) -> List[Figure]:
    setting = philly("ed69ec")
    ours = simulator.run(setting)
    neither, gavel, fifo = simulator.run_all([
        ((*setting, "--restartable", "0", "--progress", "0"), "fairslice"),
        ((*setting, "--free-rounds"), "gavel"), (setting, "fifo")])
    return [Figure("Mean completion, beside gavel with free preemption / fifo", "s",
                   [ours["mean_jct_s"]], [gavel["mean_jct_s"], fifo["mean_jct_s"]],
                   "at most 150,000", ours["mean_jct_s"] <= 150000, digits=0),
            Figure("The same if no job restarts or reports progress", "s", [neither["mean_jct_s"]],
                   [], digits=0),
            Figure("The bound: no waiting, on the fastest type", "s", [ours["mean_alone_s"]], [],
                   digits=0),
            Figure("Time to simulate it, beside Gavel's simulator", "s", [ours["wall_s"]],
                   [GAVEL_WALL_S], "a hundredth", ours["wall_s"] < GAVEL_WALL_S / 100, digits=2)]


def largest_wait_h(result: Json) -> float:
    return float(result["by_size"][-1]["p99_wait_s"] / 3600)


def largest_jobs(ours: Sequence[Json], fifo: Sequence[Json]) -> Figure:
    waits, theirs = [largest_wait_h(one) for one in ours], [largest_wait_h(one) for one in fifo]
    return Figure("The largest jobs' 99th-percentile wait, beside fifo", "h", waits, theirs,
                  "no worse", all(wait <= other for wait, other in zip(waits, theirs)), digits=0)


def against_fifo(names: Sequence[str], simulator: Simulator) -> List[Figure]:
    ours, fifo = (simulator.run_all([(philly(name), policy) for name in names])
                  for policy in ("fairslice", "fifo"))

    def ratios(tops: Sequence[Json], top: str, bottoms: Sequence[Json], bottom: str) -> List[float]:
        return [one[top] / other[bottom] for one, other in zip(tops, bottoms)]

    gains = ratios(fifo, "mean_jct_s", ours, "mean_jct_s")
    return [Figure("Completion is shorter by, for each trace", "times", gains, []),
            Figure("Their geometric mean", "times", [geometric_mean(gains)], [], "3.6",
                   geometric_mean(gains) >= 3.6),
            Figure("The bound: no waiting, on the fastest type", "times",
                   ratios(fifo, "mean_jct_s", ours, "mean_alone_s"), []),
            Figure("Work over makespan rises by (Chung et al.: 4.1)", "times",
                   ratios(fifo, "makespan_s", ours, "makespan_s"), [], digits=2),
            Figure("The bound: every job runs at once, on its fastest type", "times",
                   ratios(fifo, "makespan_s", ours, "least_makespan_s"), [], digits=2),
            largest_jobs(ours, fifo)]


def merged(names: Sequence[str], simulator: Simulator) -> List[Figure]:
    ours, gavel, trading, blind = simulator.run_all(
        [(philly(*names), policy) for policy in ("fairslice", "gavel", "trading", "equal")])
    slices = simulator.run_all([(philly(name), "fairslice") for name in names])
    together = {user["user"]: user["mean_jct_s"] for user in ours["by_user"]}
    kept = [100 * together[f"philly-{name}"] / alone["mean_jct_s"]
            for name, alone in zip(names, slices)]
    gains = [100 * (throughput(ours) / throughput(other) - 1) for other in (gavel, trading)]
    return [Figure("Throughput above gavel / trading", "%", gains, [], "up to 32",
                   max(gains) >= 32),
            Figure("Total time below type-blind sharing", "%", [fall(ours, blind)], [], "30",
                   fall(ours, blind) >= 30),
            Figure("Each tenant's completion, against that on its own slice", "%", kept, [],
                   "at most 100", max(kept) <= 100, digits=0)]


def archive(simulator: Simulator) -> List[Figure]:
    settings = [(data(f"swf/{name}"), "--gpus", str(n_gpus), "--without", "sharing,preemption")
                for name, n_gpus in ARCHIVE.values()]
    ours, easy, fifo = (simulator.run_all([(setting, policy) for setting in settings])
                        for policy in ("fairslice", "easy", "fifo"))
    return [Figure("Mean slowdown, beside easy", "", [one["mean_slowdown"] for one in ours],
                   [one["mean_slowdown"] for one in easy], "25% below",
                   all(fall(one, other, "mean_slowdown") >= 25 for one, other in zip(ours, easy))),
            largest_jobs(ours, fifo)]


def million(simulator: Simulator) -> List[Figure]:
    tenth, whole = (simulator.run(("--generate", str(count), "--gpus", "1000"))
                    for count in (10**5, 10**6))
    return [Figure("Time", "s", [whole["wall_s"]], [], "about 60", whole["wall_s"] <= 75),
            Figure("Beside a tenth as many", "s", [whole["wall_s"]], [tenth["wall_s"]],
                   "at most 12 times", whole["wall_s"] <= 12 * tenth["wall_s"]),
            Figure("Peak memory", "MB", [whole["peak_mb"]], [], "under 1,074",
                   whole["peak_mb"] < 2**30 / 1e6, digits=0)]


SIMULATE_CASES = {
    "gavel": SimulatedCase("Gavel's policies under Gavel's rules", like_gavel),
    "ed69ec": SimulatedCase("philly-ed69ec on 12 GPUs of each type", one_tenant),
    "philly": SimulatedCase("The five Philly traces used for tuning, against fifo",
                            partial(against_fifo, TUNING)),
    "held-out": SimulatedCase("The five held out, against fifo", partial(against_fifo, HELD_OUT)),
    "merged": SimulatedCase("Four tenants used for tuning, merged", partial(merged, TUNING[:4])),
    "merged-out": SimulatedCase("Four held out, merged", partial(merged, HELD_OUT[:4])),
    "archive": SimulatedCase("KTH / CTC, with no sharing or preemption", archive),
    "million": SimulatedCase("A million generated jobs on 1,000 GPUs", million),
}
