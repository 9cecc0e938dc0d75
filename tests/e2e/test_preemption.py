"""Running jobs make way for others, and lose no work by it."""

from harness import ALICE, BOB, needs_root, wait_until
from moving import Stage

STILL = "balance = off\ngather = off\nrotate = off\n"
QUICK = STILL + "sample = 1s\nturn = 1s\n"


def first_move(stage, job):
    move = stage.until(job, lambda now: now["moves"])["moves"][0]
    assert not move["failure"]
    return move["way"], move["cause"]


def reporting(fs, n_kernels):
    return [fs.private / "examples" / "spin", "--kernel-us", 10000, "--kernels", n_kernels,
            "--progress"]


def test_an_urgent_job_suspends_another_which_then_goes_on(sandbox):
    stage = Stage(sandbox, "v100:1", "trusted")
    job, puppet = stage.submit("-G", 1)
    stage.fs.run("--priority", 5000, "true")
    assert first_move(stage, job) == ("suspend", "urgent")
    stage.expect_on(job, puppet, 0)


def test_no_move_exempts_a_job_even_from_an_urgent_one(sandbox):
    stage = Stage(sandbox, "v100:3", "trusted")
    fixed = [stage.submit("--no-move")[0], stage.submit("-G", 1)[0]]
    stage.fs.cli("update", fixed[1], "--no-move")
    free, _ = stage.submit("-G", 1)
    for _ in range(3):
        stage.fs.submit("--priority", 5000, "sleep", 600)
    assert first_move(stage, free) == ("suspend", "urgent")
    assert not any(stage.job(job)["moves"] or stage.job(job)["move"] for job in fixed)


def test_a_job_fills_a_gap_and_leaves_when_the_reservation_falls_due(sandbox):
    stage = Stage(sandbox, "v100:2", "trusted", STILL)
    gate = stage.fs.gate()
    stage.at_rest(stage.fs.submit("--no-move", "-t", 60, *gate.command))
    large = stage.fs.submit("--no-move", "-G", 2, "true")
    filler, puppet = stage.submit("-G", 1)
    gate.open()
    assert stage.fs.wait(large)["state"] == "completed"
    assert first_move(stage, filler) == ("suspend", "reservation")
    assert puppet("is_intact()")


def test_small_jobs_move_together_to_open_room_for_a_large_one(sandbox):
    stage = Stage(sandbox, "v100:2", "trusted", STILL + "sample = 0.5s\n")
    small = [stage.submit() for _ in range(2)]
    assert sorted(stage.job(job)["gpus"] for job, _ in small) == [[0], [1]]
    stage.fs.run("--no-move", "true")
    [move] = [move for job, _ in small for move in stage.job(job)["moves"]]
    assert (move["way"], move["cause"]) == ("migrate", "defragment")
    assert all(puppet("is_intact()") for _, puppet in small)


def test_a_new_job_gets_a_sampling_run_and_the_short_one_ends_first(sandbox):
    stage = Stage(sandbox, "v100:1", "trusted", QUICK)
    long = stage.fs.submit(*reporting(stage.fs, 20000))
    stage.until(long, lambda now: now["prediction_basis"] == "progress")
    short = stage.fs.submit(*reporting(stage.fs, 300))
    assert stage.fs.wait(short)["state"] == "completed"
    assert first_move(stage, long) == ("suspend", "sample")
    stage.at_rest(long)


@needs_root
def test_a_user_who_has_had_nothing_takes_a_gpu_from_one_who_has_them_all(public):
    stage = Stage(public, "v100:2", "trusted", QUICK)
    hogs = [stage.fs.submit(*reporting(stage.fs, 60000), **ALICE) for _ in range(2)]
    for job in hogs:
        stage.until(job, lambda now: now["gpu_time_s"] > 0)
    stage.fs.run("true", **BOB)
    moves = wait_until(lambda: [move for job in hogs for move in stage.job(job)["moves"]])
    assert moves[0]["cause"] == "fair_share"
