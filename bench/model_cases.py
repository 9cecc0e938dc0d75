"""Models with mixed nice values on 2 to 4 GPUs: the example `infer` as a job, and without one.

Without a job nothing schedules it: the models are dealt to the GPUs in turn, and all run at once.
Work is counted by the program, as the stated lengths of the layers that it finished.
"""

import random
from dataclasses import dataclass
from statistics import mean
from typing import Dict, List, Sequence, Tuple

from cases import Case
from figures import Figure
from loads import Window
from rig import Failure, Json, Rig

GPU_COUNTS = (2, 3, 4)
SEEDS = (1, 2)
MODELS_PER_GPU = 3
# The kernel's weights for these nice values.
WEIGHTS = {-5: 3121, 0: 1024, 5: 335}
# A model's layers, and their mean length in microseconds: from many short ones to a few long ones.
SHAPES = ((50, 400), (30, 800), (20, 1500), (12, 3000))
# What a model has to do in a run to the end, and how long a run for shares lasts.
WORK_S = (0.3, 0.6)
WINDOW_S = 1.5
ENDLESS = 10**9

SHARE_TOLERANCE_POINTS = 3
MAKESPAN_TOLERANCE_PERCENT = 10
PAPER_MAKESPAN_PERCENT, PAPER_COMPLETION_PERCENT = 40.4, 41.8


@dataclass(frozen=True)
class Model:
    nice: int
    n_layers: int
    layer_us: int
    n_requests: int


def draw_models(n_models: int, seed: int) -> List[Model]:
    """The nice values come in equal numbers, in a random order."""
    generator = random.Random(100 * n_models + seed)
    nices = [list(WEIGHTS)[i % len(WEIGHTS)] for i in range(n_models)]
    generator.shuffle(nices)
    shapes = [generator.choice(SHAPES) for _ in nices]
    return [Model(nice, n_layers, layer_us,
                  round(generator.uniform(*WORK_S) * 1e6 / (n_layers * layer_us)))
            for nice, (n_layers, layer_us) in zip(nices, shapes)]


def ideal_gpus(weights: Sequence[float], n_gpus: int) -> List[float]:
    """The GPUs due to each weight. None can use more than one; the others share what it leaves."""
    room, rest = float(n_gpus), float(sum(weights))
    due = [0.0] * len(weights)
    for i in sorted(range(len(weights)), key=lambda i: -weights[i]):
        due[i] = min(1.0, room * weights[i] / rest)
        room, rest = room - due[i], rest - weights[i]
    return due


def ideal_makespan_s(results: Sequence[Json], n_gpus: int) -> float:
    """When the last model would end if the shares were exact at every moment, at no cost."""
    left = [(float(WEIGHTS[result["nice"]]), float(result["work_s"])) for result in results]
    now_s = 0.0
    while left:
        due = ideal_gpus([weight for weight, _ in left], n_gpus)
        step_s = min(work_s / gpus for (_, work_s), gpus in zip(left, due))
        now_s += step_s
        left = [(weight, work_s - step_s * gpus) for (weight, work_s), gpus in zip(left, due)
                if work_s - step_s * gpus > 1e-9]
    return now_s


def run_both(rig: Rig, n_gpus: int, models: Sequence[Model], seed: int,
             to_the_end: bool) -> Tuple[List[Json], List[Json]]:
    """Returns the models' results as a job, and unscheduled."""
    command = [str(rig.examples / "infer"), "--seed", str(seed)]
    command += [] if to_the_end else ["--seconds", str(WINDOW_S)]
    command += [f"--model={model.nice}:{model.n_layers}:{model.layer_us}:"
                f"{model.n_requests if to_the_end else ENDLESS}" for model in models]
    job = rig.start(command, ["--gpus", str(n_gpus)]).report()
    bare = rig.start(command, None).report()
    if not job["scheduled"] or bare["scheduled"] or not job["gpus"] == bare["gpus"] == n_gpus:
        raise Failure(f"infer was not scheduled as a job on {n_gpus} GPUs, and only then")
    if to_the_end and any(ours["checksum"] != theirs["checksum"]
                          for ours, theirs in zip(job["models"], bare["models"])):
        raise Failure("a model that changed GPUs computed something else")
    return job["models"], bare["models"]


def share_error_points(results: Sequence[Json], n_gpus: int) -> float:
    due = ideal_gpus([WEIGHTS[result["nice"]] for result in results], n_gpus)
    total_s = sum(result["work_s"] for result in results)
    return float(max(100 * abs(result["work_s"] / total_s - gpus / sum(due))
                     for result, gpus in zip(results, due)))


def makespan_s(results: Sequence[Json]) -> float:
    return float(max(result["completion_s"] for result in results))


def completion_s(results: Sequence[Json], nices: Sequence[int]) -> float:
    return float(mean(result["completion_s"] for result in results if result["nice"] in nices))


def measure_on(rig: Rig, n_gpus: int, found: Dict[str, List[float]]) -> None:
    def note(name: str, value: float) -> None:
        found.setdefault(name, []).append(value)

    # With only one model more than GPUs, the heaviest are due more than they can use.
    for n_models in (n_gpus + 1, MODELS_PER_GPU * n_gpus):
        job, bare = run_both(rig, n_gpus, draw_models(n_models, SEEDS[0]), SEEDS[0], False)
        note("error", share_error_points(job, n_gpus))
        note("bare error", share_error_points(bare, n_gpus))
    for seed in SEEDS:
        job, bare = run_both(rig, n_gpus, draw_models(MODELS_PER_GPU * n_gpus, seed), seed, True)
        bound_s = sum(result["work_s"] for result in job) / n_gpus
        note("over", 100 * (makespan_s(job) / bound_s - 1))
        note("bare over", 100 * (makespan_s(bare) / bound_s - 1))
        note("ideal over", 100 * (ideal_makespan_s(job, n_gpus) / bound_s - 1))
        note("makespan", 100 * (1 - makespan_s(job) / makespan_s(bare)))
        for name, nices in (("completion", list(WEIGHTS)), ("urgent", [min(WEIGHTS)])):
            note(name, 100 * (1 - completion_s(job, nices) / completion_s(bare, nices)))


def figures_of(found: Dict[str, List[float]]) -> List[Figure]:
    def spread(name: str) -> List[float]:
        return [mean(found[name]), min(found[name]), max(found[name])]

    def saving(name: str) -> List[float]:
        return [mean(found[name]), max(found[name])]

    return [
        Figure("Largest error of a share: mean / best / worst", "points", spread("error"),
               spread("bare error"), f"within {SHARE_TOLERANCE_POINTS}",
               max(found["error"]) <= SHARE_TOLERANCE_POINTS),
        Figure("Makespan above work over GPUs: mean / best / worst", "%", spread("over"),
               spread("bare over"), f"mean within {MAKESPAN_TOLERANCE_PERCENT}",
               mean(found["over"]) <= MAKESPAN_TOLERANCE_PERCENT),
        Figure("The same for exact shares at no cost, computed", "%", spread("ideal over"), []),
        Figure("Makespan saved: mean / best, beside gCFS's best", "%", saving("makespan"),
               [PAPER_MAKESPAN_PERCENT]),
        Figure("Completion time saved: mean / best, beside gCFS's best", "%", saving("completion"),
               [PAPER_COMPLETION_PERCENT]),
        Figure("The same for the models at nice -5", "%", saving("urgent"), []),
    ]


def mixed_models(rig: Rig, window: Window) -> List[Figure]:
    found: Dict[str, List[float]] = {}
    if rig.emulate:
        with Rig(rig.prefix, f"v100:{max(GPU_COUNTS)}") as machine:
            for n_gpus in GPU_COUNTS:
                with machine.using(n_gpus):
                    measure_on(machine, n_gpus, found)
    else:
        n_present = max(len(rig.ask("gpus")), min(GPU_COUNTS))
        for n_gpus in (count for count in GPU_COUNTS if count <= n_present):
            with rig.using(n_gpus):
                measure_on(rig, n_gpus, found)
    return figures_of(found)


MODEL_CASES = {"models": Case("Models with mixed nice values on 2 to 4 GPUs", mixed_models)}
