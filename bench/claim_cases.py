"""The table of claims: each method's published figure beside ours, and ours with the method off.

Every figure is taken against the kind of baseline that its paper used, on the traces that had no
part in tuning. DCUDA and gCFS are methods for the GPUs of one server, so theirs are such servers.
"""

from statistics import geometric_mean, mean
from typing import Callable, List, Sequence

from figures import Figure
from rig import Json
from simulator import HELD_OUT, Setting, SimulatedCase, Simulator, fall, philly, throughput

SEEDS = range(1, 6)


def servers(load: float) -> List[Setting]:
    return [("--generate", "2000", "--gpus", "v100=4", "--load", str(load), "--seed", str(seed))
            for seed in SEEDS]


def claim(simulator: Simulator, settings: Sequence[Setting], method: str, baseline: str, what: str,
          unit: str, published: str, compare: Callable[[Json, Json], float]) -> Figure:
    theirs = simulator.run_all([(setting, baseline) for setting in settings])

    def figure(*options: str) -> List[float]:
        ours = simulator.run_all([((*setting, *options), "fairslice") for setting in settings])
        values = [compare(one, other) for one, other in zip(ours, theirs)]
        return [geometric_mean(values) if unit == "times" else mean(values)]

    return Figure(f"{what}, against {baseline}", unit, figure(), figure("--without", method),
                  f"published: {published}")


def chung(simulator: Simulator) -> List[Figure]:
    settings = [philly(name) for name in HELD_OUT]
    return [claim(simulator, settings, "chung", "fifo", what, "times", published, compare)
            for what, published, compare in (
                ("Completion is shorter", "3.6",
                 lambda ours, fifo: fifo["mean_jct_s"] / ours["mean_jct_s"]),
                ("Work over makespan is higher", "4.1",
                 lambda ours, fifo: fifo["makespan_s"] / ours["makespan_s"]))]


def gcfs(simulator: Simulator) -> List[Figure]:
    return [claim(simulator, servers(0.9), "gcfs", "static", "Makespan falls", "%", "up to 40.4",
                  lambda ours, static: fall(ours, static, "makespan_s")),
            claim(simulator, servers(0.9), "gcfs", "static", "Completion falls", "%", "up to 41.8",
                  fall)]


def dcuda(simulator: Simulator) -> List[Figure]:
    return [claim(simulator, servers(0.6), "dcuda", "static", "Overloaded time falls", "%", "78.3",
                  lambda ours, static: fall(ours, static, "overloaded_gpu_s")),
            claim(simulator, servers(0.6), "dcuda", "static", "Completion falls", "%", "up to 42.1",
                  fall),
            claim(simulator, servers(0.2), "dcuda", "static", "Energy under light load falls", "%",
                  "13.3", lambda ours, static: fall(ours, static, "energy_kwh"))]


def mixtran(simulator: Simulator) -> List[Figure]:
    return [claim(simulator, [philly(*HELD_OUT[:4])], "mixtran", "equal", "Total time falls", "%",
                  "30 to 50 (unconfirmed)", fall)]


def oef(simulator: Simulator) -> List[Figure]:
    return [claim(simulator, [philly(*HELD_OUT[:4])], "oef", baseline, "Throughput rises", "%",
                  "up to 32", lambda ours, other: 100 * (throughput(ours) / throughput(other) - 1))
            for baseline in ("gavel", "trading")]


CLAIM_CASES = {
    "chung": SimulatedCase("Chung et al., and with it off", chung),
    "gcfs": SimulatedCase("gCFS, and with it off", gcfs),
    "dcuda": SimulatedCase("DCUDA, and with it off", dcuda),
    "mixtran": SimulatedCase("MixTran, and with it off", mixtran),
    "oef": SimulatedCase("OEF, and with it off", oef),
}
