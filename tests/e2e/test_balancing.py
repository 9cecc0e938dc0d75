"""Demand, load and energy as they are measured, and the moves that the daemon makes for load."""

import json
import signal

import pytest

from harness import wait_until

QUICK = "moves = trusted\ncool_down = 0.5s\npreempt = off\n"
SHARING = ("--gpu-mem", "1G")


def spin(fs, *phases):
    """A load of so many percent of a GPU for so many seconds, phase after phase."""
    return [fs.private / "examples" / "spin", "--kernel-us", 10000, "--batch", 1,
            *(f"--phase={phase}" for phase in phases)]


def places(fs, jobs):
    return [fs.show(job)["gpus"] for job in jobs]


def moves(fs, jobs):
    return [move for job in jobs for move in fs.show(job)["moves"]]


def crowd(fs, *terms):
    """Starts two busy jobs on one GPU, and empties the other once their demand is known."""
    blocker = fs.submit("sleep", 600)
    jobs = [fs.submit(*SHARING, *more, *spin(fs, "100:600")) for more in terms]
    for job in jobs:
        fs.wait_for(job, lambda now: (now["gpu_demand"] or 0) > 0.6)
    fs.cli("cancel", blocker)
    return jobs


def test_demand_shows_overload_and_energy_adds_up_and_lasts(daemon):
    fs = daemon("v100:1")
    jobs = [fs.submit(*SHARING, *spin(fs, f"{percent}:600")) for percent in (100, 100, 10)]
    wait_until(lambda: fs.gpus()[0]["load"] > 1.5 and fs.gpus()[0]["overloaded_s"] > 0)
    fs.wait_for(jobs[2], lambda now: 0.02 < (now["gpu_demand"] or 0) < 0.3)
    assert 60 <= fs.gpus()[0]["power_w"] <= 300
    assert "GPU demand" in fs.cli("show", jobs[0]).stdout and "kWh" in fs.cli("gpus").stdout
    fs.cli("cancel", *jobs)
    energies = [fs.wait(job)["energy_j"] for job in jobs]
    assert 0 < energies[2] < min(energies[:2])

    fs.stop_daemon(signal.SIGTERM)
    fs.resume_daemon()
    [user] = json.loads(fs.cli("usage", "--json").stdout)["users"]
    assert [fs.show(job)["energy_j"] for job in jobs] == pytest.approx(energies)
    assert user["energy_j"] == pytest.approx(sum(energies), rel=1e-3)
    assert fs.gpus()[0]["energy_j"] >= user["energy_j"] and fs.gpus()[0]["overloaded_s"] > 0


def test_the_job_that_may_move_leaves_an_overloaded_gpu_and_then_all_stay(daemon):
    fs = daemon("v100:2,move-cost=1", "moves = earned\ncool_down = 0.5s\ngather = off\n")
    fixed, free = jobs = crowd(fs, ["--no-move"], [])
    [move] = fs.wait_for(free, lambda now: now["moves"])["moves"]
    assert (move["cause"], move["failure"]) == ("overload", None)
    assert f"GPU {move['from'][0]} is overloaded" in move["reason"]
    assert sorted(places(fs, jobs)) == [[0], [1]]

    gpu_time_s = fs.show(free)["gpu_time_s"]
    fs.wait_for(free, lambda now: now["gpu_time_s"] > gpu_time_s + 3)
    assert len(moves(fs, jobs)) == 1 and fs.show(fixed)["migrations"] == 0


def test_the_settings_keep_jobs_in_place_until_they_are_changed(daemon):
    fs = daemon("v100:2,move-cost=1", QUICK + "balance = off\n")
    jobs = crowd(fs, [], [])
    for config in ("moves = manual\n", QUICK):
        overloaded_s = sum(gpu["overloaded_s"] for gpu in fs.gpus())
        wait_until(lambda: sum(gpu["overloaded_s"] for gpu in fs.gpus()) > overloaded_s + 1.5)
        assert not moves(fs, jobs)
        (fs.root / "fairslice.conf").write_text(config)
        fs.cli("reload")
    wait_until(lambda: moves(fs, jobs))


def test_full_gpus_exchange_a_busy_job_for_a_light_one(daemon):
    fs = daemon("v100:2,move-cost=1", QUICK + "rotate = off\n")
    fs.cli("doctor")
    jobs = []
    for gpu, percent in enumerate((100, 5)):
        fs.cli("drain", 1 - gpu)
        for _ in range(2):
            jobs.append(fs.submit("--gpu-mem", "7G", *spin(fs, f"{percent}:600")))
            fs.wait_for_state(jobs[-1], "running")
        fs.cli("undrain", 1 - gpu)
    wait_until(lambda: len(moves(fs, jobs)) == 2)
    assert all("change places" in move["reason"] and not move["failure"]
               for move in moves(fs, jobs))
    assert sorted(places(fs, jobs[:2])) == sorted(places(fs, jobs[2:])) == [[0], [1]]


def test_light_jobs_gather_and_spread_when_their_load_returns(daemon):
    fs = daemon("v100:2,move-cost=1", QUICK)
    gate = fs.gate()
    light, busy = (" ".join(map(str, spin(fs, phase))) for phase in ("5:600", "100:600"))
    script = f"{light} & {gate.shell}; exec {busy}"
    jobs = [fs.submit(*SHARING, "sh", "-c", script) for _ in range(2)]
    [move] = wait_until(lambda: moves(fs, jobs))
    assert move["cause"] == "gather" and "can idle" in move["reason"]
    assert places(fs, jobs) == 2 * [move["to"]]
    gate.open()
    wait_until(lambda: len(moves(fs, jobs)) == 2)
    assert sorted(places(fs, jobs)) == [[0], [1]]


def test_each_of_three_jobs_gets_a_turn_alone_on_one_of_two_gpus(daemon):
    fs = daemon("v100:2,move-cost=0", QUICK)
    jobs = [fs.submit(*SHARING, *spin(fs, "100:600"), "--kernel-us", 40000) for _ in range(3)]
    were_alone = set()

    def all_were_alone():
        were_alone.update(gpu["jobs"][0] for gpu in fs.gpus() if len(gpu["jobs"]) == 1
                          and moves(fs, jobs))
        return len(were_alone) == 3

    wait_until(all_were_alone, timeout=100)
    assert "rotation" in {move["cause"] for move in moves(fs, jobs)}
