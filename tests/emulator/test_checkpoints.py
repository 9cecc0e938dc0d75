"""The daemon's checkpoint helper and probe, on emulated drivers that work and that do not."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from emulated import emulator_folder, environment, run, set_up

MIB = 1 << 20
CONTEXT_MIB = 300
PATIENCE_S = 30


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Subject:
    def __init__(self, process):
        self.process = process
        ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[19]
        self.name = f"{process.pid}:{ticks}"

    def __call__(self, code):
        print(code, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


class Machine:
    def __init__(self, folder, stack, spec):
        self.state, self.stack = folder / "gpus", stack
        set_up(spec, self.state).check_returncode()
        (folder / "bin").mkdir()
        (folder / "lib").symlink_to(emulator_folder().parents[1])
        built = Path(os.environ["FAIRSLICE_TEST_BUILD"]) / "tests/emulator/checkpoint_client"
        self.client = shutil.copy(built, folder / "bin")
        self.uuids = [gpu["uuid"] for gpu in self.report()["gpus"]]

    def report(self):
        """What the daemon's own reader of NVML says."""
        worker = emulator_folder().parent / "fairslice-driver"
        request = self.state / "request"
        request.write_text("?")
        run(self.state, "sh", "-c", 'exec "$0" 3<>"$1"', worker, request)
        return json.loads(request.read_text()[1:])

    def used_mib(self):
        return [gpu["used_bytes"] // MIB for gpu in self.report()["gpus"]]

    def inject(self, words):
        run(self.state, emulator_folder() / "inject", self.state, *words.split())

    def popen(self, *argv, **variables):
        process = self.stack.enter_context(subprocess.Popen(
            argv, env={**environment(self.state), **variables}, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.stack.callback(process.kill)
        return process

    def start(self, code="0", **variables):
        subject = Subject(self.popen(sys.executable, Path(__file__).with_name("subject.py"),
                                     **variables))
        subject(code)
        return subject

    def argv(self, actions, subjects, moves=(), deadline_s=PATIENCE_S):
        return [self.client, actions, str(deadline_s), *(each.name for each in subjects),
                *(f"{self.uuids[old]}={self.uuids[new]}" for old, new in moves)]

    def call(self, actions, *subjects, **options):
        """Returns the outcome and then the states, for each action."""
        lines = run(self.state, *self.argv(actions, subjects, **options)).splitlines()
        results = [json.loads(line) for line in lines]
        assert all((each["problem"] is None) == (each["outcome"] == "done") for each in results)
        return [" ".join([each["outcome"], *each["states"]]) for each in results]

    def probe(self, n_gpus=2, deadline_s=PATIENCE_S):
        return json.loads(run(self.state, self.client, "probe", str(deadline_s),
                              *self.uuids[:n_gpus]))


@pytest.fixture
def machine_of(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda spec: Machine(tmp_path, stack, f"move-cost=1,{spec}")


def test_processes_are_suspended_and_resumed_and_calls_may_be_repeated(machine_of):
    machine = machine_of("v100:2")
    ranks = [machine.start("hold(100)", CUDA_VISIBLE_DEVICES=gpu) for gpu in machine.uuids]
    assert machine.call("state,lock,lock,save,save,lock,unlock", *ranks) == [
        "done running running", *["done locked locked"] * 2, *["done saved saved"] * 3,
        "failed saved saved"]
    assert machine.used_mib() == [0, 0]
    assert machine.call("restore,restore,unlock,unlock,restore", *ranks) == [
        *["done locked locked"] * 2, *["done running running"] * 3]
    assert machine.used_mib() == [CONTEXT_MIB + 100] * 2
    assert [rank("where()") for rank in ranks] == machine.uuids


@pytest.mark.parametrize("moves, places", [
    ([(0, 2)], [2, 1, 0, 3]),
    ([(0, 1), (1, 2)], [1, 2, 0, 3]),
    ([(0, 1), (1, 0)], [1, 0, 2, 3]),
    ([(0, 0)], [0, 1, 2, 3]),
])
def test_moves_are_completed_to_a_map_of_all_gpus(moves, places, machine_of):
    machine = machine_of("v100:3,k80")
    job = machine.start()
    assert machine.call("lock,save,restore,unlock", job, moves=moves)[-1] == "done running"
    assert job("[where(i) for i in range(4)]") == [machine.uuids[place] for place in places]
    assert machine.used_mib().index(CONTEXT_MIB) == places[0]


@pytest.mark.parametrize("spec, mask", [
    ("v100:3", "0,1"), ("v100:2,driver=570", "0,1"), ("v100,p100", "0,1")])
def test_refused_migration_leaves_the_process_restorable_in_place(spec, mask, machine_of):
    machine = machine_of(spec)
    job = machine.start(CUDA_VISIBLE_DEVICES=mask)
    assert machine.call("lock,save,restore", job, moves=[(0, 1)])[-1] == "failed saved"
    assert machine.call("restore,unlock", job)[-1] == "done running"


def test_restore_without_room_fails_for_good(machine_of):
    machine = machine_of("v100")
    job = machine.start("hold(8000)")
    machine.call("lock,save", job)
    stranger = machine.start("hold(8000)")
    assert machine.call("restore", job) == ["no room broken"]
    stranger.process.kill()
    stranger.process.wait()
    assert machine.call("restore,unlock", job) == ["failed broken"] * 2
    assert job("where()") == 999
    assert machine.used_mib() == [0]


def test_each_copy_costs_a_second_and_a_second_for_three_gigabytes(machine_of):
    machine = machine_of("v100,move-cost=10")
    job = machine.start(f"hold({6 * 10**9 // MIB})")
    for actions in ("lock,save", "restore"):
        started = time.monotonic()
        machine.call(actions, job)
        assert time.monotonic() - started > 0.3


def test_other_processes_are_left_alone(machine_of):
    machine = machine_of("v100")
    heir, plain, ended = machine.start(), Subject(machine.popen("cat")), machine.start()
    ended.process.kill()
    ended.process.wait()
    namesake = Subject(heir.process)
    namesake.name = f"{heir.process.pid}:1"
    assert machine.call("lock", namesake, plain, ended) == ["done gone without CUDA gone"]
    assert machine.call("state", heir) == ["done running"]


def test_failure_stops_an_action_except_unlocking(machine_of):
    machine = machine_of("v100")
    ranks = machine.start(), machine.start()
    for call in ("checkpoint", "unlock"):
        machine.inject(f"call {call} fail 1")
    assert machine.call("lock,save,unlock,unlock", *ranks)[1:] == [
        "failed locked locked", "failed locked running", "done running running"]
    machine.inject("call lock break")
    assert machine.call("lock", *ranks) == ["failed broken running"]


@pytest.mark.parametrize("code, result", [
    ("export()", "unsupported broken"),
    ("multicast()", "hung unknown"),
    ("peer_access()", "hung unknown"),
])
def test_shared_memory_fails_or_hangs_a_checkpoint(code, result, machine_of):
    machine = machine_of("h100:2")
    job = machine.start(code)
    machine.call("lock", job)
    deadline_s = 0.5 if result.startswith("hung") else PATIENCE_S
    assert machine.call("save", job, deadline_s=deadline_s) == [result]


def test_hung_helper_ends_itself_and_the_next_call_works(machine_of):
    machine = machine_of("v100")
    job = machine.start()
    machine.inject("call lock hang")
    assert machine.call("lock", job, deadline_s=0.5) == ["hung unknown"]
    assert machine.call("state", job) == ["done running"]
    machine.inject("call lock work")
    job.process.send_signal(signal.SIGSTOP)
    assert machine.call("state", job, deadline_s=0.5) == ["hung unknown"]
    job.process.send_signal(signal.SIGCONT)
    assert machine.call("lock", job) == ["done locked"]


@pytest.mark.parametrize("helper_dies_too", [False, True])
def test_death_of_the_caller_leaves_the_call_in_hand_finished(helper_dies_too, machine_of):
    machine = machine_of("v100,move-cost=50")
    ranks = machine.start(), machine.start()
    machine.call("lock,save", ranks[0])
    machine.call("lock", ranks[1])
    caller = machine.popen(*machine.argv("restore,unlock", ranks))
    # A restore takes its memory first, and then its time.
    wait_for(lambda: machine.used_mib() == [2 * CONTEXT_MIB])
    caller.send_signal(signal.SIGSTOP)
    if helper_dies_too:
        helper = Path(f"/proc/{caller.pid}/task/{caller.pid}/children").read_text()
        os.kill(int(helper), signal.SIGKILL)
    caller.kill()
    assert machine.call("state", *ranks) == ["done locked locked"]


def test_forked_child_keeps_the_memory_until_it_ends(machine_of):
    machine = machine_of("v100")
    job = machine.start()
    tether = job("fork()")
    assert machine.call("lock,save", job)[-1] == "done saved"
    assert machine.used_mib() == [CONTEXT_MIB]
    job(f"os.close({tether})")
    wait_for(lambda: machine.used_mib() == [0])
    machine.call("restore,unlock", job)
    assert machine.used_mib() == [CONTEXT_MIB]


def test_report_has_the_version_power_and_energy(machine_of):
    report = machine_of("v100,k80,driver=570").report()
    assert report["driver_version"].startswith("570.")
    assert [gpu["power_w"] for gpu in report["gpus"]] == [60, 29.8]
    assert report["gpus"][0]["energy_j"] > 0 and "energy_j" not in report["gpus"][1]


@pytest.mark.parametrize("settings, fault, reasons", [
    ("forks=free", None, [None, None, None]),
    ("forks=hold", None, [None, None, "does not free"]),
    ("forks=free,driver=570", None, [None, "cannot restore", None]),
    ("driver=550", None, ["does not support"] * 3),
    ("forks=free", "call restore stay", [None, "wrong GPU", None]),
    ("forks=free", "call restore break", ["cannot restore"] * 3),
    ("forks=hold", "pids foreign", [None, None, "does not free"]),
    ("forks=hold", "pids none", [None, None, "does not free"]),
])
def test_probe_tells_what_works(settings, fault, reasons, machine_of):
    machine = machine_of(f"v100:2,{settings}")
    machine.start("hold(1000)")
    if fault:
        machine.inject(fault)
    ways = machine.probe()["ways"]
    for way, reason in zip(["suspend", "migrate", "forked"], reasons):
        assert ways[way]["settled"]
        assert ways[way]["works"] == (reason is None), ways
        assert reason is None or reason in ways[way]["why_not"]
    assert machine.used_mib() == [CONTEXT_MIB + 1000, 0]


def test_probe_measures_costs(machine_of):
    result = machine_of("v100:2,forks=free,move-cost=10").probe()
    for cost in (result["save"], result["restore"]):
        assert cost["fixed_s"] + cost["s_per_byte"] * 832 * MIB > 0.135


def test_probe_without_room_or_peer_settles_nothing(machine_of):
    machine = machine_of("v100")
    machine.start("hold(15700)")
    assert not any(way["works"] or way["settled"] for way in machine.probe(1)["ways"].values())


def test_probe_that_hangs_ends_at_its_deadline_and_leaves_nothing(machine_of):
    machine = machine_of("v100:2")
    machine.inject("call checkpoint stall")
    for way in machine.probe(deadline_s=1)["ways"].values():
        assert way["settled"] and "did not answer" in way["why_not"]
    wait_for(lambda: machine.used_mib() == [0, 0])


@pytest.mark.parametrize("words", ["call", "call lock", "call lock stay", "call save hang",
                                   "call lock hang -1", "call lock hang 1 1", "pids", "pids all"])
def test_wrong_injection_is_refused(words, tmp_path):
    set_up("t4", tmp_path).check_returncode()
    refusal = subprocess.run([emulator_folder() / "inject", tmp_path, *words.split()],
                             capture_output=True, text=True)
    assert refusal.returncode == 2 and "usage" in refusal.stderr
