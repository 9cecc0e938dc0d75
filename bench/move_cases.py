"""The benchmark's case for moves by hand, which the example trainer must not notice."""

import random
import statistics
import time
from typing import List

from cases import Case
from figures import Figure
from loads import Window
from rig import Failure, Json, Process, Rig, wait_until

N_MOVES = 100
SEED = 1
LONGEST_REST_S = 0.1
# With this pause the trainer runs for 40 s, which outlasts the rests between the moves.
STEPS, PAUSE_US = 2000, 20000


def disturb(rig: Rig, trainer: Process) -> Json:
    """Suspends or migrates the trainer at random moments, and returns its record."""
    choose = random.Random(SEED)
    job = str(rig.record(trainer)["id"])
    for _ in range(N_MOVES):
        time.sleep(choose.uniform(0, LONGEST_REST_S))
        trainer.require_running()
        if choose.random() < 0.5:
            rig.call("suspend", job)
            rig.call("resume", job)
        else:
            own = rig.ask("show", job)["gpus"]
            others = [gpu["index"] for gpu in rig.gpus_in_use if gpu["index"] not in own]
            rig.call("migrate", job, "--to", str(choose.choice(others)))
    return rig.record(trainer)


def same_checksum(rig: Rig, window: Window) -> List[Figure]:
    command = [str(rig.examples / "train"), "--steps", str(STEPS)]
    undisturbed = rig.start(command, None).finish().split()[-1]
    trainer = rig.start([*command, "--pause-us", str(PAUSE_US)], ["--gpu-mem", "2G", "--no-move"])

    def has_begun() -> bool:
        trainer.require_running()
        return "loss" in trainer.output()

    wait_until(has_begun, "the trainer to begin")
    moves = disturb(rig, trainer)["moves"]
    is_same = trainer.finish(2 * STEPS * PAUSE_US / 1e6).split()[-1] == undisturbed
    costs_s = [[move["cost_s"] for move in moves if move["way"] == way and not move["failure"]]
               for way in ("suspend", "resume", "migrate")]
    n_suspends, n_migrations = len(costs_s[0]), len(costs_s[2])
    if n_suspends + n_migrations != N_MOVES:
        raise Failure(f"its history has {n_suspends} suspends and {n_migrations} migrations")
    return [
        Figure("Runs with the undisturbed checksum", "", [is_same], [], "1", is_same, digits=0),
        Figure("Suspends, and migrations", "", [n_suspends, n_migrations], [], digits=0),
        Figure("Median time to suspend, resume and migrate", "s",
               [statistics.median(costs) for costs in costs_s], [], digits=2),
    ]


MOVE_CASES = {
    "checksum": Case(f"The trainer after {N_MOVES} random suspends and moves", same_checksum, 2),
}
