"""GPUs are drained by hand and by their faults, and the driver may hang."""

import json
import os
import signal

import pytest

from harness import cuda_program, wait_until


def tool(fs, name, *args):
    child = fs.spawn([fs.private / "emulator" / name, *args])
    assert child.wait() == 0, child.stderr.read()


def inject(fs, *args):
    tool(fs, "inject", fs.state / "emulator", *args)


def test_a_drained_gpu_finishes_its_jobs_and_takes_no_more_even_after_a_crash(daemon):
    fs = daemon("v100:1")
    gate = fs.gate()
    running = fs.submit("--gpu-mem", "1G", *gate.command)
    fs.cli("drain", 0, "--reason", "new fan\x1b[2J")
    waiting = fs.submit("--gpu-mem", "1G", "true")
    assert "drained (new fan\\x1b[2J); still runs 1" in fs.cli("gpus").stdout
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    gate.open()
    assert fs.wait(running)["state"] == "completed"
    assert fs.show(waiting)["state"] == "pending"

    fs.cli("undrain", fs.gpus()[0]["uuid"])
    assert fs.wait(waiting)["state"] == "completed"
    fs.stop_daemon()
    fs.resume_daemon()
    assert fs.gpus()[0]["drained"] is None
    for command in (["drain"], ["undrain"], ["reserve", "-u", "root", "--for", "1h", "--on"]):
        assert "no GPU '1'" in fs.cli(*command, 1, status=2).stderr
    assert "is empty" in fs.cli("drain", "0,", status=2).stderr
    assert fs.gpus()[0]["drained"] is None
    assert "done as far as GPU 0, but" in fs.cli("drain", "0,9", status=2).stderr
    assert fs.gpus()[0]["drained"]
    assert "name a GPU" in fs.cli("drain", status=2).stderr


def test_a_hardware_xid_drains_its_gpu_and_an_applications_does_not(daemon):
    fs = daemon("v100:2")
    for gpu, xid in ((1, 8), (1, 31), (1, 43), (1, 69), (1, 94), (1, 137), (0, 48), (0, 64)):
        inject(fs, "xid", gpu, xid)
    drained = wait_until(lambda: fs.gpus()[0]["drained"])
    assert (drained["reason"], drained["by"]) == ("Xid 48, an uncorrectable memory error", None)
    assert fs.run("printenv", "CUDA_VISIBLE_DEVICES").stdout == "1\n"
    assert "drained GPU 0" in fs.log.read_text()
    fs.cli("drain", 1)
    findings = json.loads(fs.cli("doctor", "--json", status=1).stdout)
    assert [each["status"] for each in findings if each["check"] == "gpu"] == ["problem", "limited"]


def test_a_lost_gpu_stays_drained_until_it_is_back_and_undrained(daemon):
    fs = daemon("v100:2")
    inject(fs, "lose", 0)
    assert "fallen off the bus" in wait_until(lambda: fs.gpus()[0]["drained"])["reason"]
    wait_until(lambda: fs.gpus()[0]["mem_total_bytes"] == 0)
    assert "stays drained" in fs.cli("undrain", 0, status=1).stderr
    inject(fs, "mend", 0)
    wait_until(lambda: fs.gpus()[0]["mem_total_bytes"])
    assert fs.run("printenv", "CUDA_VISIBLE_DEVICES").stdout == "1\n"
    fs.cli("undrain", 0)
    fs.run("-G", 2, "true")


def test_a_cap_on_a_lost_gpu_cannot_be_changed_and_the_queue_goes_on(daemon):
    fs = daemon("v100:2")
    job = fs.submit("--gpu-mem", "4G", "sleep", 600)
    (index,) = fs.wait_for_state(job, "running")["gpus"]
    inject(fs, "lose", index)
    wait_until(lambda: fs.gpus()[index]["mem_total_bytes"] == 0)
    assert "GPU is lost" in fs.cli("update", job, "--gpu-mem", "2G", status=1).stderr
    assert fs.get("usage")["users"][0]["reserved_gpu_s"] > 0
    fs.cli("cancel", job)
    fs.run("true")


def test_a_lost_gpu_keeps_its_place_when_the_driver_is_read_anew(daemon):
    fs = daemon("v100:3")
    uuids = [gpu["uuid"] for gpu in fs.gpus()]
    inject(fs, "lose", 1)
    os.kill(fs.processes("fairslice-driver")[0], signal.SIGKILL)
    wait_until(lambda: "answers again" in fs.log.read_text())
    assert [gpu["uuid"] for gpu in fs.gpus()] == uuids
    fs.stop_daemon()
    (fs.state / "gpus.json").write_text('{"gpus": [{"uu')
    fs.resume_daemon()
    assert "fallen off the bus" in fs.gpus()[1]["problem"]
    assert fs.run("-G", 2, "printenv", "CUDA_VISIBLE_DEVICES").stdout == "0,2\n"
    assert "which card" in fs.cli("drain", 1, status=1).stderr
    inject(fs, "mend", 1)
    wait_until(lambda: [gpu["uuid"] for gpu in fs.gpus()] == uuids)


def test_a_gpu_that_is_lost_while_no_daemon_runs_keeps_its_jobs_and_is_drained(daemon):
    fs = daemon("v100:2")
    job = fs.submit("sleep", 600)
    (index,) = fs.wait_for_state(job, "running")["gpus"]
    before = fs.gpus()[index]
    fs.stop_daemon(signal.SIGKILL)
    inject(fs, "lose", index)
    fs.resume_daemon()
    after = fs.gpus()[index]
    assert (after["uuid"], after["type"]) == (before["uuid"], before["type"])
    assert f"still runs {job}" in fs.cli("gpus").stdout
    inject(fs, "mend", index)
    wait_until(lambda: fs.gpus()[index]["mem_total_bytes"])
    assert "fallen off the bus" in fs.gpus()[index]["drained"]["reason"]


def test_a_hung_driver_stops_only_the_start_of_gpu_jobs(daemon):
    fs = daemon("v100:2", config="driver_timeout = 0.5s")
    running = fs.submit("sleep", 600)
    inject(fs, "hang")
    wait_until(lambda: "does not answer" in str(fs.gpus()[1]["problem"]))
    waiting = fs.submit("true")
    fs.run("-G", 0, "true")
    fs.cli("cancel", running)
    assert fs.show(waiting)["state"] == "pending"
    inject(fs, "answer")
    assert fs.wait(waiting)["state"] == "completed"
    assert [gpu["drained"] for gpu in fs.gpus()] == [None, None]


@pytest.mark.parametrize("nvlinks, scores", [
    ([], [0, 5, 2, 2, 1]),
    ([(0, 3, 2), (0, "switch", 6), (4, "switch", 4)], [0, 5, 2, 22, 41]),
])
def test_links_are_scored_by_nvlink_and_by_the_pci_tree(sandbox, nvlinks, scores):
    sandbox.state.mkdir()
    tool(sandbox, "setup", "a100:5", sandbox.state / "emulator")
    for nvlink in nvlinks:
        inject(sandbox, "nvlink", *nvlink)
    gpus = sandbox.start_daemon("a100:5").gpus()
    assert gpus[0]["links"] == [gpu["links"][0] for gpu in gpus] == scores


def test_gpus_lists_processes_that_break_their_jobs_terms(daemon):
    fs = daemon("v100:1")
    escaped = fs.submit("--gpu-mem", "1G", "--", "env", "-u", "LD_PRELOAD", *cuda_program("hold()"))
    stray = fs.submit("-G", 0, "--", "env", "CUDA_VISIBLE_DEVICES=0", *cuda_program("hold()"))
    for text in (f"outside the cap and share of job {escaped}", f"job {stray} was not given"):
        wait_until(lambda: text in fs.cli("gpus").stdout, text)
