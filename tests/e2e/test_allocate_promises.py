"""On seeded random cases each policy keeps its promises, and finds the optimum that HiGHS does.

The promises are checked here from their definitions, not by fairslice's audit.
"""

import random

import pytest

from programmes import Problem, Programme, Solver, dot, highs_coop, highs_level

N_CASES = 40
SLACK = 1e-6


@pytest.fixture(scope="module")
def solver(prefix):
    with Solver(prefix) as running:
        yield running


def problems(has_demands):
    dice = random.Random(has_demands)
    for _ in range(N_CASES):
        n_types, n_rows = dice.randint(2, 4), dice.randint(2, 9)
        speeds = [[dice.choice([0, 2, dice.uniform(1, 8), dice.uniform(1, 8)])
                   for _ in range(n_types)] for _ in range(n_rows)]
        for j in range(n_types):
            speeds[j % n_rows][j] = speeds[j % n_rows][j] or 1
        yield Problem([dice.randint(1, 8) for _ in range(n_types)],
                      [row if any(row) else [1] * n_types for row in speeds],
                      [dice.choice([1, 1, 2, 0.5]) for _ in speeds],
                      [dice.choice([None, 1, 2, 5]) if has_demands else None for _ in speeds])


def worth(problem, row, gpus):
    """The fastest of `gpus`, up to the row's demand."""
    room, total = problem.demands[row] or sum(gpus), 0
    for speed, count in sorted(zip(problem.speedups()[row], gpus), reverse=True):
        total, room = total + speed * min(count, room), room - min(count, room)
    return total


def fits(problem, gpus):
    return all(sum(column) <= count + SLACK for column, count in zip(zip(*gpus), problem.gpus)) \
        and all(min(own) >= 0 and sum(own) <= (demand or sum(own)) + SLACK
                for own, demand in zip(gpus, problem.demands))


def has_no_envy(problem, gpus):
    return all(worth(problem, row, [count * weight / other_weight for count in other])
               <= worth(problem, row, gpus[row]) * (1 + SLACK)
               for row, weight in enumerate(problem.weights)
               for other, other_weight in zip(gpus, problem.weights))


def beats_equal_split(problem, gpus):
    return all(worth(problem, row,
                     [count * weight / sum(problem.weights) for count in problem.gpus])
               <= worth(problem, row, gpus[row]) * (1 + SLACK)
               for row, weight in enumerate(problem.weights))


def is_pareto_efficient(problem, gpus):
    programme = Programme(problem)
    throughputs = [dot(speeds, own) for speeds, own in zip(problem.speedups(), gpus)]
    for row, throughput in enumerate(throughputs):
        programme.at_most(programme.worth(row, row, -1), -throughput * (1 - 1e-9))
    return programme.maximise(programme.total()).objective <= sum(throughputs) * (1 + 1e-5)


@pytest.mark.parametrize("policy, has_demands, promises", [
    *((policy, has_demands, promises) for has_demands in (False, True) for policy, promises in (
        ("oef-coop", [has_no_envy, beats_equal_split]),
        ("oef-noncoop", [is_pareto_efficient]),
        ("mixtran", [beats_equal_split]),
        ("market", [beats_equal_split, is_pareto_efficient]),
        ("max-min", [is_pareto_efficient]),
        ("equal", [has_no_envy, beats_equal_split]))),
    ("market", False, [has_no_envy]),
])
def test_promises(solver, policy, has_demands, promises):
    for problem in problems(has_demands):
        gpus = solver.solve(problem, policy).gpus
        for promise in (fits, *promises):
            assert promise(problem, gpus), (promise.__name__, problem, gpus)


def test_the_optima_are_those_of_highs_from_cold_and_from_the_last_case(solver):
    for problem in problems(False):
        best = pytest.approx(highs_coop(problem).objective, rel=SLACK)
        assert solver.solve(problem, "oef-coop").objective == best
        changed = Problem(problem.gpus, [[3] * len(problem.gpus), *problem.speeds[1:]],
                          problem.weights, problem.demands)
        assert solver.solve(changed, "oef-coop", cold=False).objective == \
            pytest.approx(highs_coop(changed).objective, rel=SLACK)

        gpus = solver.solve(problem, "oef-noncoop").gpus
        level = min(dot(speeds, own) / weight
                    for speeds, own, weight in zip(problem.speedups(), gpus, problem.weights))
        assert level == pytest.approx(highs_level(problem, problem.weights).objective, rel=SLACK)
    for problem in problems(True):
        assert solver.solve(problem, "max-min").objective == \
            pytest.approx(highs_level(problem, problem.max_min_rates()).objective, rel=SLACK)
