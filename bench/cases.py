"""The benchmark's cases for sharing. Each runs the same loads with fairslice and without."""

from dataclasses import dataclass
from functools import partial
from typing import Callable, Dict, List, Sequence

from figures import Figure
from launch_cost import launch_cost
from loads import Load, Window, measure, saturating, synchronising
from rig import Failure, Rig

SHARE_TOLERANCE_POINTS = 2
LEAST_USE_PERCENT = 97


@dataclass(frozen=True)
class Case:
    title: str
    measure: Callable[[Rig, Window], List[Figure]]
    n_gpus: int = 1

    def run(self, rig: Rig, window: Window) -> List[Figure]:
        with rig.using(self.n_gpus):
            return self.measure(rig, window)


def percent_of(values: Sequence[float], whole: float) -> List[float]:
    if whole <= 0:
        raise Failure("no work was finished in the window")
    return [100 * value / whole for value in values]


def share_figure(weights: Sequence[float], work: Sequence[float], bare: Sequence[float]) -> Figure:
    due, shares = percent_of(weights, sum(weights)), percent_of(work, sum(work))
    target = " / ".join(dict.fromkeys(f"{share:g}" for share in due))
    return Figure("Shares", "%", shares, percent_of(bare, sum(bare)),
                  f"{target}, within {SHARE_TOLERANCE_POINTS}",
                  all(abs(got - want) <= SHARE_TOLERANCE_POINTS for got, want in zip(shares, due)))


def contention_figures(loads: Sequence[Load], work: Sequence[float],
                       bare: Sequence[float]) -> List[Figure]:
    return [share_figure([load.weight for load in loads], work, bare),
            Figure("GPU time used", "%", [sum(work)], [sum(bare)],
                   f"at least {LEAST_USE_PERCENT}", sum(work) >= LEAST_USE_PERCENT)]


def contention(loads: Sequence[Load], rig: Rig, window: Window) -> List[Figure]:
    work, bare = measure(rig, loads, window, bare=False), measure(rig, loads, window, bare=True)
    return contention_figures(loads, work, bare)


def collectives(loads: Sequence[Load], rig: Rig, window: Window) -> List[Figure]:
    """Time spent waiting for a peer is not work, so no share of the GPU is promised."""
    work, bare = measure(rig, loads, window, bare=False), measure(rig, loads, window, bare=True)
    return [Figure("Work finished", "% of GPU time", work, bare, "neither stalls", min(work) > 0),
            Figure("GPU time used", "%", [sum(work)], [sum(bare)])]


def light(rig: Rig, window: Window) -> List[Figure]:
    load = Load(synchronising(1000, batch=3, pause_us=7000))
    alone, = measure(rig, [load], window, bare=True)
    kept, bare = (percent_of(measure(rig, [load, load], window, is_bare), alone)
                  for is_bare in (False, True))
    return [Figure("Speed kept", "% of alone", kept, bare, "at least 85", min(kept) >= 85)]


def frequent_synchronisation(rig: Rig, window: Window) -> List[Figure]:
    loads = [Load(synchronising(200), weight=7), Load(saturating(1000), weight=3)]
    alone, = measure(rig, loads[:1], window, bare=True)
    work, bare = measure(rig, loads, window, bare=False), measure(rig, loads, window, bare=True)
    kept = percent_of(work[:1], alone)
    return [Figure("Speed kept", "% of alone", kept, percent_of(bare[:1], alone), "at least 60",
                   kept[0] >= 60),
            Figure("Work finished", "% of GPU time", work, bare)]


def limit(rig: Rig, window: Window) -> List[Figure]:
    loads = [Load(saturating(1000), limit_percent=50)]
    first = Window(min(2, window.seconds), warm_up_s=0)
    figures = []
    for what, span in ((f"in the first {first.seconds:g} s", first), ("after warming up", window)):
        work, bare = measure(rig, loads, span, bare=False), measure(rig, loads, span, bare=True)
        figures.append(Figure(f"GPU time used {what}", "%", work, bare, "48 to 52",
                              48 <= work[0] <= 52))
    loads = [Load(synchronising(100), limit_percent=50)]
    work, bare = measure(rig, loads, window, bare=False), measure(rig, loads, window, bare=True)
    figures.append(Figure("GPU time used, a wait after each 100 us kernel", "%", work, bare,
                          "48 to 52", 48 <= work[0] <= 52))
    return figures


def alone(rig: Rig, window: Window) -> List[Figure]:
    figures = []
    for what, arguments in (("1 ms kernels", saturating(1000)),
                            ("20 us kernels", saturating(20)),
                            ("a wait after each 200 us kernel", synchronising(200))):
        work, bare = (measure(rig, [Load(arguments)], window, is_bare) for is_bare in (False, True))
        figures.append(Figure(f"GPU time used, {what}", "%", work, bare, "at most 1% slower",
                              percent_of(work, bare[0])[0] >= 99))
    return figures


def seven_to_three(first: Sequence[str], second: Sequence[str], n_gpus: int = 1) -> List[Load]:
    return [Load(first, weight=7, n_gpus=n_gpus), Load(second, weight=3, n_gpus=n_gpus)]


EQUAL = seven_to_three(saturating(1000), saturating(1000))
GRAPH = saturating(200, "--launch", "graph")
RANKS = saturating(1000, "--collective", "--ranks")
ONE_THREAD = saturating(1000, "--collective")

CASES: Dict[str, Case] = {
    "weights": Case("Weights 7:3, 1 ms kernels", partial(contention, EQUAL)),
    "short-long": Case("Weights 7:3, kernels of 0.1 and 5 ms",
                       partial(contention, seven_to_three(saturating(100), saturating(5000)))),
    "long-short": Case("Weights 7:3, kernels of 5 and 0.1 ms",
                       partial(contention, seven_to_three(saturating(5000), saturating(100)))),
    "steps": Case("Weights 7:3, steps of 1 ms kernels with pauses, and 50 ms kernels",
                  partial(contention, seven_to_three(synchronising(1000, batch=50, pause_us=500),
                                                     saturating(50000)))),
    "graphs": Case("Weights 7:3, graphs of 20 kernels",
                   partial(contention, seven_to_three(GRAPH, GRAPH))),
    "eight": Case("Eight jobs, weights 7 and 3 in turn", partial(contention, EQUAL * 4)),
    "light": Case("Two jobs, each busy 30% of the time", light),
    "sync": Case("Weight 7 of 10, a wait after each kernel", frequent_synchronisation),
    "limit": Case("--gpu-limit 50, alone", limit),
    "alone": Case("A job alone on its GPU", alone),
    "launch": Case("One launch, under callgrind", launch_cost),
    "ranks": Case("Two 2-GPU collective jobs at 7:3, in ranks",
                  partial(collectives, seven_to_three(RANKS, RANKS, 2)), n_gpus=2),
    "one-thread": Case("Two 2-GPU collective jobs at 7:3, one thread each",
                       partial(collectives, seven_to_three(ONE_THREAD, ONE_THREAD, 2)), n_gpus=2),
}
