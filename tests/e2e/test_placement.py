"""Jobs are packed by what they reserved, and checked against what the driver sees."""

from harness import GIB, MIB, cuda_program, wait_until

CONTEXT = 300 * MIB


def states(fs):
    return [job["state"] for job in fs.ps("--all")]


def warned_of(text):
    return lambda job: any(text in warning for warning in job["warnings"])


def start_stranger(fs, size):
    stranger = fs.spawn(cuda_program(f"assert alloc({size}) == 0; hold()"), env=fs.emulator_env)
    assert stranger.stdout.readline() == "ready\n"
    wait_until(lambda: fs.gpus()[0]["mem_foreign_bytes"] == size + CONTEXT)
    return stranger


def test_every_job_on_a_full_card_can_reach_its_cap(daemon):
    fs = daemon("t4:1")
    cap = fs.gpus()[0]["mem_usable_bytes"] // 4
    program = cuda_program(f"assert alloc({cap - CONTEXT}) == 0; hold()")
    jobs = [fs.submit("--gpu-mem", "25%", "--", *program) for _ in range(5)]
    for job in jobs[:4]:
        fs.wait_for_output(job, "ready")
    assert states(fs) == 4 * ["running"] + ["pending"]
    wait_until(lambda: fs.gpus()[0]["mem_used_bytes"] == 4 * cap)
    assert [job["gpu_mem_used_bytes"] for job in fs.ps()] == 4 * [cap] + [0]
    assert fs.gpus()[0]["mem_foreign_bytes"] == 0

    fs.cli("cancel", jobs[0])
    fs.wait_for_output(jobs[4], "ready")
    ended = fs.show(jobs[0])
    assert (ended["gpu_mem_used_bytes"], ended["gpu_mem_peak_bytes"]) == (0, cap)
    assert not any(job["warnings"] for job in fs.ps("--all"))


def test_slow_starters_are_placed_by_their_reservations(daemon):
    fs = daemon("v100:2")
    gate = fs.gate()
    submitters = [fs.popen("submit", "--gpu-mem", "5G", *gate.command) for _ in range(10)]
    jobs = sorted(int(submitter.communicate()[0]) for submitter in submitters)
    assert jobs == list(range(1, 11))
    assert states(fs) == 6 * ["running"] + 4 * ["pending"]
    assert [(gpu["mem_reserved_bytes"], gpu["mem_used_bytes"]) for gpu in fs.gpus()] == \
        2 * [(15 * GIB, 0)]
    gate.open()
    fs.cli("wait", *jobs)


def test_small_jobs_cannot_starve_one_that_needs_the_whole_gpu(daemon):
    fs = daemon("v100:1")
    first = fs.submit("--gpu-mem", "2G", "sleep", 600)
    whole = fs.submit("sleep", 600)
    small = fs.submit("--gpu-mem", "2G", "true")
    assert "to itself" in fs.show(whole)["reason"]
    assert f"behind job {whole}" in fs.show(small)["reason"]
    fs.run("-G", 0, "true")
    fs.cli("cancel", first)
    fs.wait_for_state(whole, "running")
    assert fs.show(small)["state"] == "pending"


def test_a_gpu_stays_booked_until_the_last_process_has_gone(daemon):
    fs = daemon("v100:1")
    hog = cuda_program(f"""
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
assert alloc({12 * GIB}) == 0
open("full", "w")
hold()""")
    fs.submit("--", "sh", "-c", 'setsid "$@" & until [ -e full ]; do sleep 0.05; done', "sh", *hog)
    assert fs.run("--", *cuda_program(f"print(alloc({12 * GIB}))")).stdout == "0\n"


def test_processes_of_no_job_are_shown_counted_and_left_alone(daemon):
    fs = daemon("v100:1")
    stranger = start_stranger(fs, 8 * GIB)
    assert [(process["pid"], process["job"]) for process in fs.gpus()[0]["processes"]] == \
        [(stranger.pid, None)]
    assert any(str(stranger.pid) in line and "no job" in line
               for line in fs.cli("gpus").stdout.splitlines())

    blocked = [fs.submit("true"), fs.submit("--gpu-mem", "8G", "true")]
    fs.run("--gpu-mem", "7G", "true")
    assert all("outside fairslice" in fs.show(job)["reason"] for job in blocked)
    assert stranger.poll() is None
    stranger.kill()
    fs.cli("wait", *blocked)


def test_a_process_that_sheds_the_interposer_is_reported_and_counted(daemon):
    fs = daemon("v100:1")
    program = cuda_program(f"assert alloc({10 * GIB}) == 0; hold()")
    job = fs.submit("--gpu-mem", "1G", "--", "env", "-u", "LD_PRELOAD", *program)
    fs.wait_for(job, warned_of("outside the job's cap"))
    fs.wait_for(job, lambda now: now["gpu_mem_used_bytes"] == 10 * GIB + CONTEXT)
    waiting = fs.submit("--gpu-mem", "8G", "true")
    assert fs.show(waiting)["state"] == "pending"
    assert "LD_PRELOAD" in fs.cli("show", job).stdout and "running!" in fs.cli("ps").stdout

    fs.cli("cancel", job)
    fs.cli("wait", waiting)
    assert warned_of("outside the job's cap")(fs.show(job))


def test_a_job_on_a_gpu_that_it_was_not_given_is_reported_and_counted(daemon):
    fs = daemon("v100:2")
    job = fs.submit("--", "env", "-u", "LD_PRELOAD", "CUDA_VISIBLE_DEVICES=1",
                    *cuda_program("hold()"))
    assert fs.wait_for(job, warned_of("GPU 1, which the job was not given"))["gpus"] == [0]
    assert [process["job"] for process in fs.gpus()[1]["processes"]] == [job]
    assert fs.show(fs.submit("true"))["state"] == "pending"


def test_run_says_when_the_cap_was_reached(daemon):
    fs = daemon("v100:1")
    result = fs.run("--gpu-mem", "1G", "--", *cuda_program(f"print(alloc({GIB}))"))
    assert result.stdout == "2\n" and "refused at the cap of 1 GiB" in result.stderr
