"""Suspending, resuming, migrating and restarting jobs by hand."""

import os
import random
import signal

import pytest

from harness import ALICE, BOB, MIB, is_alive, wait_until
from moving import Stage


def test_a_suspended_job_gives_up_its_gpu_and_stays_so_until_it_is_resumed(sandbox):
    stage, fs = Stage(sandbox, "v100:1"), sandbox
    job, parent = stage.submit("-t", "10")
    child = stage.child_of(parent)
    child("start()")
    fs.cli("suspend", job)
    fs.cli("suspend", job)
    stage.expect_books([])
    before = stage.job(job)
    assert (before["state"], before["gpu_mem_used_bytes"]) == ("suspended", 0)
    assert "until it is resumed" in before["reason"]
    assert [each["id"] for each in fs.ps("--state", "suspended")] == [job]

    latecomer = stage.child_of(parent)
    latecomer.send("start() and is_intact()")
    child.send("is_intact()")
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    other, rival = stage.submit("-G", "1", first="start(15000)")
    assert not child.has_answered() and not latecomer.has_answered(0)
    assert stage.job(job)["run_time_s"] == pytest.approx(before["run_time_s"], abs=0.01)

    assert f"could not resume job {job} yet" in fs.cli("resume", job, status=1).stderr
    fs.cli("cancel", other)
    assert child.receive() is True and latecomer.receive() is True
    stage.expect_on(job, parent, 0)

    out, back = fs.show(job)["moves"]
    assert [(move["way"], move["cause"], move["from"], move["to"], move["failure"])
            for move in (out, back)] == [("suspend", "manual", [0], [], None),
                                         ("resume", "manual", [0], [0], None)]
    assert out["bytes"] == 2 * (300 + 64) * MIB and out["cost_s"] > 0
    assert "asked for it" in fs.cli("show", job).stdout

    fs.cli("suspend", job)
    fs.cli("cancel", job)
    assert stage.job(job)["state"] == "cancelled"
    stage.expect_books([])


def test_the_time_limit_stands_still_while_a_job_is_suspended(sandbox):
    stage, fs = Stage(sandbox, "v100:1"), sandbox
    job, puppet = stage.submit()
    fs.cli("suspend", job)
    seconds = int(stage.job(job)["run_time_s"]) + 2
    fs.cli("update", job, "-t", f"0:{seconds}")
    fs.run("-G", "0", "--", "sleep", "2.5")
    assert stage.job(job)["state"] == "suspended"
    fs.cli("resume", job, status=None)
    assert fs.wait(job)["state"] == "timeout"


def test_the_trainer_has_the_same_checksum_after_random_moves_which_earn_trust(sandbox):
    stage, fs = Stage(sandbox, "v100:3"), sandbox
    train = [fs.private / "examples" / "train", "--seed", "3"]
    state = fs.work / "state"
    job = fs.submit("--gpu-mem", "1G", "--", *train, "--steps", "1000000", "--pause-us", "5000",
                    "--state", state)
    stage.until(job, lambda now: now["gpu_time_s"] > 0)
    choose, gpu = random.Random(1), 0
    for _ in range(20):
        if choose.random() < 0.3:
            fs.cli("suspend", job)
            fs.cli("resume", job)
            gpu = stage.job(job)["gpus"][0]
        else:
            gpu = (gpu + choose.choice([1, 2])) % 3
            fs.cli("migrate", job, "--to", gpu)
        assert stage.job(job)["gpus"] == [gpu]
    fs.cli("cancel", job)

    # The state file begins with the seed and the number of steps.
    steps = ["--steps", int.from_bytes(state.read_bytes()[8:16], "little") + 10]
    moved = fs.run("--", *train, *steps, "--state", state).stdout
    assert "going on after" in moved
    assert moved.split()[-1] == fs.run("--", *train, *steps).stdout.split()[-1]

    (fs.root / "fairslice.conf").write_text("moves = earned\n")
    fs.cli("reload")
    assert "any job may be moved; 20 good moves" in stage.findings()["automatic"]["finding"]


def test_a_migrated_job_and_its_later_children_see_only_their_present_gpu(sandbox):
    stage, fs = Stage(sandbox, "v100:3"), sandbox
    job, parent = stage.submit("--gpu-mem", "4G")
    view = "os.environ['CUDA_VISIBLE_DEVICES'], Nvml().memory()[0], cuda.memory()"
    before = parent(view)
    assert before[:2] == ["0", 4096 * MIB]
    assert parent("uuids(), error_of(cuda.start, 1)") == [stage.uuids[:1], 101]

    fs.cli("migrate", job, "--to", stage.uuids[2])
    stage.expect_on(job, parent, 2)
    assert parent(view) == before
    assert parent(f"error_of(cuda.make, 'cuMemAlloc_v2', {4096 * MIB})") == 2

    # As inherited, as scripts count, as the books say now, and as the parent once read it.
    children = []
    for mask in (None, "0", "2", stage.uuids[0]):
        children.append(stage.child_of(parent))
        if mask:
            children[-1](f"os.environ.update(CUDA_VISIBLE_DEVICES='{mask}')")
        assert children[-1]("start() and uuids()") == stage.uuids[2:]
    assert stage.child_of(parent, CUDA_VISIBLE_DEVICES="")("error_of(start)") == 100

    fs.cli("migrate", job, "--to", "1")
    for puppet in (parent, *children):
        stage.expect_on(job, puppet, 1)
    now = stage.job(job)
    assert now["migrations"] == 2
    assert [(move["from"], move["to"]) for move in now["moves"]] == [([0], [2]), ([2], [1])]
    assert not [warning for warning in now["warnings"] if "refused at the cap" not in warning]


def test_a_migration_leaves_the_peak_of_memory_as_it_was(sandbox):
    stage, fs = Stage(sandbox, "v100:2"), sandbox
    job, puppet = stage.submit("--gpu-mem", "8G")
    puppet(f"cuda.make('cuMemAlloc_v2', {4096 * MIB})")
    peak = wait_until(lambda: (now := stage.job(job)["gpu_mem_peak_bytes"]) > 4096 * MIB and now)

    for there in (1, 0):
        fs.cli("migrate", job, "--to", there)
        stage.expect_on(job, puppet, there)
    assert stage.job(job)["gpu_mem_peak_bytes"] == pytest.approx(peak, rel=0.02)


def test_ranks_that_each_chose_a_gpu_move_together(sandbox):
    stage, fs = Stage(sandbox, "v100:4"), sandbox
    job, launcher = stage.submit("-G", "2", "--gpu-mem", "2G", first="0")
    ranks = [stage.child_of(launcher, CUDA_VISIBLE_DEVICES=str(rank)) for rank in range(2)]
    assert [rank("start() and uuids()") for rank in ranks] == [[uuid] for uuid in stage.uuids[:2]]
    for to, places in (("2,3", [2, 3]), ("0,2", [2, 0])):
        fs.cli("migrate", job, "--to", to)
        assert [rank("is_intact() and uuids()") for rank in ranks] == \
            [[stage.uuids[gpu]] for gpu in places]
        stage.expect_books(*([job] if gpu in places else [] for gpu in range(4)))


def test_a_job_is_resumed_on_another_gpu_unless_it_has_no_move(sandbox):
    stage, fs = Stage(sandbox), sandbox
    for options, changes, gpu in ((["-G", "1"], ["-J", "free"], 1),
                                  (["--no-move"], ["-J", "tied"], 0),
                                  (["-G", "1"], ["--no-move"], 0)):
        job, puppet = stage.submit(*options)
        fs.cli("suspend", job)
        fs.cli("update", job, *changes)
        fs.cli("drain", "0")
        fs.cli("resume", job, status=None if gpu else 1)
        if gpu:
            stage.at_rest(job)
        fs.cli("undrain", "0")
        stage.expect_on(job, puppet, gpu)
        fs.cli("cancel", job)
        stage.expect_books([], [])


def test_a_job_that_no_move_ties_to_a_drained_gpu_says_so_and_can_be_freed(sandbox):
    stage, fs = Stage(sandbox), sandbox
    job, puppet = stage.submit("--no-move")
    fs.cli("suspend", job)
    fs.cli("drain", "0")
    fs.cli("resume", job, status=1)
    assert stage.job(job)["reason"].endswith("with --no-move it can resume only on GPU 0")
    fs.cli("update", job, "--move")
    stage.at_rest(job)
    stage.expect_on(job, puppet, 1)


def test_moves_that_cannot_be_made_are_refused_with_the_reason(sandbox):
    stage, fs = Stage(sandbox, "v100:2,k80:1", config="host_mem = 1G\n"), sandbox
    job, puppet = stage.submit("-G", "v100,k80:1", "--gpu-mem", "4G")
    rival, _ = stage.submit("-G", "v100:1")
    own, full = stage.job(job)["gpus"][0], stage.job(rival)["gpus"][0]
    k80 = next(gpu["index"] for gpu in fs.gpus() if gpu["type"] == "k80")
    held, cpu = fs.submit("--hold", "--", "true"), fs.submit("-G", "0", "--", "sleep", "600")
    stage.at_rest(cpu)
    for arguments, status, words in [
        (["migrate", job], 2, "--to"),
        (["migrate", job, "--to", "7"], 2, "7"),
        (["migrate", job, "--to", "0,1"], 2, "as many GPUs"),
        (["migrate", job, "--to", "1,1"], 2, "twice"),
        (["migrate", job, "--to", full], 1, "there it would be waiting"),
        (["migrate", job, "--to", k80], 1, "not --restartable"),
        (["migrate", rival, "--to", k80], 1, "does not suit"),
        (["suspend", held], 1, "has not started"),
        (["suspend", cpu], 1, "no GPU"),
    ]:
        assert words in fs.cli(*arguments, status=status).stderr
    fs.cli("migrate", job, "--to", own)
    puppet("start(2048)")
    assert "host RAM" in fs.cli("suspend", job, status=1).stderr
    assert puppet("is_intact()") is True
    assert stage.job(job)["moves"] == []


def test_a_restartable_job_changes_its_type_of_gpu_without_losing_a_step(sandbox):
    stage, fs = Stage(sandbox, "v100:1,k80:1", config="restart_grace = 1s\n"), sandbox
    job, first = stage.submit("--restartable", "--signal", "USR1", "-t", "10", "--gpu-mem", "1G")
    there = 1 - stage.job(job)["gpus"][0]
    first("__import__('signal').signal(10, lambda *_: print('signalled'))")
    fs.cli("migrate", job, "--to", there)
    second = stage.accept()
    assert not is_alive(first.pid)
    assert second("start() and os.environ['FAIRSLICE_RESTART_COUNT']") == "1"
    stage.expect_on(job, second, there)
    now = stage.job(job)
    assert [(move["way"], move["to"]) for move in now["moves"]] == [("restart", [there])]
    assert now["moves"][0]["cost_s"] >= 1 and now["migrations"] == 1
    assert fs.logs(job) == "signalled\n"
    fs.cli("cancel", job)

    (fs.root / "fairslice.conf").write_text("moves = manual\n")
    fs.cli("reload")
    train = [fs.private / "examples" / "train", "--steps", "200"]
    # Slow until it has been restarted.
    job = fs.submit("--restartable", "--", "sh", "-c",
                    'exec "$@" --pause-us $((200000 * (1 - FAIRSLICE_RESTART_COUNT)))', "sh",
                    *train, "--state", "state")
    now = stage.until(job, lambda now: now["gpu_mem_used_bytes"] > 0)
    fs.cli("migrate", job, "--to", 1 - now["gpus"][0])
    assert fs.wait(job)["state"] == "completed"
    assert "going on after" in fs.logs(job)
    assert fs.logs(job).split()[-1] == fs.run("--", *train).stdout.split()[-1]


@pytest.mark.parametrize("driver, works", [(550, []), (570, ["suspend"])])
def test_an_older_driver_masks_plainly_and_doctor_says_what_is_missing(sandbox, driver, works):
    stage, fs = Stage(sandbox, f"v100:2,driver={driver}"), sandbox
    job, puppet = stage.submit()
    findings = stage.findings()
    assert [way for way in ("suspend", "migrate") if findings[way]["status"] == "ok"] == works
    assert "driver 580" in fs.cli("doctor").stdout
    assert puppet("error_of(cuda.start, 1)") == 101
    fs.cli("migrate", job, "--to", "1", status=1)
    fs.cli("suspend", job, status=0 if works else 1)
    fs.cli("resume", job)
    stage.expect_on(job, puppet, 0)

    fs.cli("update", job, "--restartable")
    fs.cli("migrate", job, "--to", "1")
    again = stage.accept()
    again("start()")
    stage.expect_on(job, again, 1)


def test_the_probe_is_kept_and_stays_off_a_gpu_that_a_job_has_to_itself(sandbox):
    fs = sandbox.start_daemon("v100:1,move-cost=0")
    job = fs.submit("--", "sleep", "600")
    fs.wait_for_state(job, "running")
    (fs.root / "fairslice.conf").write_text("moves = earned\n")
    fs.cli("reload")
    assert "has not been probed" in fs.cli("doctor").stdout
    fs.cli("cancel", job)
    fs.run("--", "true")
    assert fs.log.read_text().count("probed driver") == 1

    fs.stop_daemon()
    fs.resume_daemon()
    report = fs.cli("doctor").stdout
    assert "jobs can be suspended" in report and "no second GPU" in report
    assert fs.log.read_text().count("probed driver") == 1
    wait_until(lambda: not fs.processes("fairslice-probe-subject"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_a_root_daemon_moves_a_users_job_for_that_user_and_administrators(public):
    stage, fs = Stage(public), public
    job, puppet = stage.submit(**ALICE)
    for arguments in (["suspend", job], ["resume", job], ["migrate", job, "--to", "1"]):
        assert "belongs to" in fs.cli(*arguments, status=1, **BOB).stderr
    fs.cli("doctor", "--reset", status=1, **BOB)
    fs.cli("migrate", job, "--to", "1", **ALICE)
    stage.expect_on(job, puppet, 1)

    fs.cli("suspend", job)
    fs.stop_daemon()
    fs.resume_daemon()
    assert "an administrator" in fs.cli("resume", job, status=1, **ALICE).stderr
    fs.cli("resume", job)
    assert puppet("is_intact(), os.getuid()") == [True, ALICE["user"]]
