"""The policies as plain linear programmes for HiGHS, and a client for fairslice's own solvers.

The benchmark times one beside the other, and the tests compare their optima.
"""

import importlib
import json
import subprocess
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple

Terms = List[Tuple[int, float]]


@dataclass(frozen=True)
class Problem:
    gpus: List[float]
    speeds: List[List[float]]  # by row; 0 where it cannot run
    weights: List[float]
    demands: List[Optional[float]]

    def speedups(self) -> List[List[float]]:
        return [[speed / min(s for s in row if s > 0) for speed in row] for row in self.speeds]

    def max_min_rates(self) -> List[float]:
        return [weight * dot(row, self.gpus) / sum(self.gpus)
                for weight, row in zip(self.weights, self.speedups())]


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return sum(x * y for x, y in zip(a, b))


@dataclass
class Answer:
    objective: float
    solve_s: float  # processor time, without posing the problem
    gpus: List[List[float]] = field(default_factory=list)


class Programme:
    """Capacities and demands over x[row][type], with one more column for a level."""

    def __init__(self, problem: Problem) -> None:
        self.speedups = problem.speedups()
        self.k = len(problem.gpus)
        self.level = len(self.speedups) * self.k
        self._entries: Tuple[List[float], List[int], List[int]] = ([], [], [])
        self._bounds: List[float] = []
        for j, count in enumerate(problem.gpus):
            self.at_most([(i, 1) for i in range(j, self.level, self.k)], count)
        for row, demand in enumerate(problem.demands):
            if demand is not None:
                self.at_most([(row * self.k + j, 1) for j in range(self.k)], demand)

    def worth(self, row: int, holder: int, scale: float = 1) -> Terms:
        """What the GPUs of `holder` would give `row`."""
        return [(holder * self.k + j, scale * speed) for j, speed in enumerate(self.speedups[row])]

    def total(self) -> Terms:
        return [term for row in range(len(self.speedups)) for term in self.worth(row, row)]

    def at_most(self, terms: Terms, bound: float) -> None:
        for column, value in terms:
            self._entries[0].append(value)
            self._entries[1].append(len(self._bounds))
            self._entries[2].append(column)
        self._bounds.append(bound)

    def maximise(self, terms: Terms) -> Answer:
        optimize, sparse = (importlib.import_module(f"scipy.{name}")
                            for name in ("optimize", "sparse"))
        costs = [0.0] * (self.level + 1)
        for column, value in terms:
            costs[column] -= value
        matrix = sparse.csc_matrix((self._entries[0], self._entries[1:]),
                                   shape=(len(self._bounds), len(costs)))
        bounds = [(0, None if speed else 0) for row in self.speedups for speed in row]
        began_s = time.process_time()
        found = optimize.linprog(costs, A_ub=matrix, b_ub=self._bounds,
                                 bounds=[*bounds, (0, None)], method="highs")
        if found.status != 0:
            raise ArithmeticError(f"HiGHS: {found.message}")
        return Answer(-found.fun, time.process_time() - began_s)


def highs_coop(problem: Problem) -> Answer:
    """The most total throughput without envy. Its envy takes no account of demands."""
    programme = Programme(problem)
    for row, weight in enumerate(problem.weights):
        own = programme.worth(row, row, -1 / weight)
        for other, other_weight in enumerate(problem.weights):
            if other != row:
                programme.at_most(own + programme.worth(row, other, 1 / other_weight), 0)
    return programme.maximise(programme.total())


def highs_level(problem: Problem, rates: Sequence[float]) -> Answer:
    """The highest level at which every row has its rate times that: water-filling's first step."""
    programme = Programme(problem)
    for row, rate in enumerate(rates):
        programme.at_most([(programme.level, rate), *programme.worth(row, row, -1)], 0)
    return programme.maximise([(programme.level, 1)])


class Solver:
    """A running `fairslice allocate --serve`."""

    def __init__(self, prefix: Path) -> None:
        self._child = subprocess.Popen([str(prefix / "bin" / "fairslice"), "allocate", "--serve"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self) -> "Solver":
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        if kind is not None:
            self._child.kill()
        self._child.communicate()
        if kind is None and self._child.returncode != 0:
            raise ArithmeticError(f"the solver ended with status {self._child.returncode}")

    def ask(self, line: str) -> Dict[str, Any]:
        assert self._child.stdin and self._child.stdout
        print(line, file=self._child.stdin, flush=True)
        reply: Dict[str, Any] = json.loads(self._child.stdout.readline() or '{"error": "it died"}')
        return reply

    def solve(self, problem: Problem, policy: str, cold: bool = True) -> Answer:
        speeds = [speed for row in problem.speeds for speed in row]
        reply = self.ask(json.dumps({**asdict(problem), "speeds": speeds, "policy": policy,
                                     "cold": cold}))
        if "error" in reply:
            raise ArithmeticError(f"{policy}: {reply['error']}")
        k = len(problem.gpus)
        return Answer(reply["objective"], reply["solve_s"],
                      [reply["gpus"][i:i + k] for i in range(0, len(speeds), k)])

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self._child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
