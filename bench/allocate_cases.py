"""The benchmark's cases for the solvers, each beside HiGHS on the plain programme.

Times are processor time for solving alone, on both sides. Speeds are drawn from a fixed seed: each
type is 1 to 2.5 times as fast as the one before, for each tenant apart.
"""

import dataclasses
import functools
import random
from dataclasses import dataclass
from statistics import median
from typing import Callable, List

from figures import Figure
from loads import Window
from programmes import Answer, Problem, Solver, highs_coop, highs_level
from rig import Failure, Rig

N_TYPES = 4
N_CHANGES = 9
TOLERANCE = 1e-6


@dataclass(frozen=True)
class SolverCase:
    title: str
    measure: Callable[[Solver, float], List[Figure]]

    def run(self, rig: Rig, window: Window) -> List[Figure]:
        try:
            with Solver(rig.prefix) as solver:
                return self.measure(solver, window.n_jobs / 1000)
        except ArithmeticError as error:
            raise Failure(str(error)) from None


def draw_speeds(dice: random.Random) -> List[float]:
    speeds = [1.0]
    while len(speeds) < N_TYPES:
        speeds.append(speeds[-1] * dice.uniform(1, 2.5))
    return speeds


def tenants(count: float) -> Problem:
    dice, n_rows = random.Random(1), max(round(count), 2)
    return Problem([n_rows / 2] * N_TYPES, [draw_speeds(dice) for _ in range(n_rows)],
                   [1.0] * n_rows, [None] * n_rows)


@functools.lru_cache(maxsize=None)
def highs_for(count: float) -> Answer:
    return highs_coop(tenants(count))


def beside(name: str, ours: Answer, highs: Answer, times: int) -> List[Figure]:
    error = abs(ours.objective / highs.objective - 1)
    return [Figure(f"{name}, beside HiGHS", "ms", [1000 * ours.solve_s], [1000 * highs.solve_s],
                   f"{times} times faster", times * ours.solve_s <= highs.solve_s),
            Figure("Difference of the optima", "parts in a billion", [1e9 * error], [],
                   "under 1,000", error < TOLERANCE)]


def coop(solver: Solver, scale: float) -> List[Figure]:
    return beside("Solving", solver.solve(tenants(300 * scale), "oef-coop"),
                  highs_for(300 * scale), 20)


def large_coop(solver: Solver, scale: float) -> List[Figure]:
    ours, highs = solver.solve(tenants(1000 * scale), "oef-coop"), highs_for(300 * scale)
    return [Figure("Solving, beside HiGHS for 300", "ms", [1000 * ours.solve_s],
                   [1000 * highs.solve_s], "faster", ours.solve_s < highs.solve_s),
            Figure("Peak memory", "MB", [solver.peak_mb()], [], "under 200",
                   solver.peak_mb() < 200)]


def warm_coop(solver: Solver, scale: float) -> List[Figure]:
    dice, problem = random.Random(2), tenants(300 * scale)
    cold_s, warm_s = solver.solve(problem, "oef-coop").solve_s, []
    for _ in range(N_CHANGES):
        speeds = list(problem.speeds)
        speeds[dice.randrange(len(speeds))] = draw_speeds(dice)
        problem = dataclasses.replace(problem, speeds=speeds)
        warm_s.append(solver.solve(problem, "oef-coop", cold=False).solve_s)
    return [Figure(f"Median of {N_CHANGES} changes, beside from cold", "ms",
                   [1000 * median(warm_s)], [1000 * cold_s], "10 times faster",
                   10 * median(warm_s) <= cold_s),
            Figure("The slowest of them", "ms", [1000 * max(warm_s)], [])]


def levels(solver: Solver, scale: float) -> List[Figure]:
    problem = tenants(2048 * scale)
    jobs = dataclasses.replace(problem, gpus=[count / 4 for count in problem.gpus],
                               demands=[1.0] * len(problem.demands))
    level = highs_level(problem, problem.weights)
    return [*beside("oef-noncoop", solver.solve(problem, "oef-noncoop"),
                    Answer(level.objective * sum(problem.weights), level.solve_s), 5),
            *beside("max-min", solver.solve(jobs, "max-min"),
                    highs_level(jobs, jobs.max_min_rates()), 5)]


def market(solver: Solver, scale: float) -> List[Figure]:
    ours, highs = solver.solve(tenants(10000 * scale), "market"), highs_for(100 * scale)
    return [Figure("Solving, beside HiGHS for oef-coop at 100", "ms", [1000 * ours.solve_s],
                   [1000 * highs.solve_s], "faster", ours.solve_s < highs.solve_s)]


ALLOCATE_CASES = {
    "coop": SolverCase("oef-coop, 300 tenants", coop),
    "coop-large": SolverCase("oef-coop, 1,000 tenants", large_coop),
    "coop-warm": SolverCase("oef-coop again, after one of 300 changes", warm_coop),
    "levels": SolverCase("oef-noncoop and max-min, 2,048 rows", levels),
    "market": SolverCase("market, 10,000 tenants", market),
}
