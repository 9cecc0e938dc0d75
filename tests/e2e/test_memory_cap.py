"""A job is held to its memory, over all its processes and every allocator."""

import json
import subprocess

import pytest

import in_job
from harness import GIB, MIB, cuda_program, wait_until


@pytest.mark.parametrize("route, stream", in_job.ROUTES)
def test_every_allocator_stops_at_the_cap(daemon, route, stream):
    program = in_job.command("memory", "every_allocator_stops_at_the_cap", route, stream)
    assert daemon("v100:1").run("--gpu-mem", "1G", "--", *program).stdout == ""


@pytest.mark.parametrize("check", [
    "cap_can_be_reached_exactly",
    "small_allocations_count_by_the_page",
    "refusal_does_not_wait_for_a_kernel_that_waits_for_the_host",
    "asking_about_memory_leaves_a_capture_alone",
    "cuda_and_nvml_show_the_cap",
    "random_calls_end_at_the_baseline",
    "host_memory_is_not_charged",
    "bad_calls_get_the_drivers_answer",
    "mapped_memory_is_charged_until_its_last_reference",
    "pool_gives_back_its_spare_memory_at_the_cap",
    "contexts_count_and_take_their_memory_with_them",
    "memory_that_no_allocation_shows_counts",
    "processes_share_one_cap",
    "forked_child_leaves_the_books_alone",
    "racing_processes_fill_the_cap_and_no_more",
    "stopped_and_killed_processes_block_nobody",
])
def test_cap(daemon, check):
    daemon("v100:2").run("--gpu-mem", "1G", "--", *in_job.command("memory", check))


def test_directly_linked_program_is_capped_and_goes_on(daemon):
    fs = daemon("v100:1")
    spin = fs.private / "examples/spin"
    report = json.loads(fs.run("--gpu-mem", "2G", "--", spin, "--fill", "--kernels", 4).stdout)
    assert report["mem_total_bytes"] == 2 * GIB
    assert 2 * GIB - 310 * MIB <= report["filled_bytes"] <= 2 * GIB - 300 * MIB
    assert (report["refusal"], report["kernels"]) == ("CUDA_ERROR_OUT_OF_MEMORY", 4)


def test_job_with_its_own_gpu_has_no_cap(daemon):
    fs = daemon("v100:1")
    job = fs.wait(fs.submit("--", *cuda_program(f"assert alloc({15 * GIB}) == 0")))
    assert (job["exit_code"], job["gpu_mem_peak_bytes"]) == (0, 15 * GIB + 300 * MIB)


def test_cap_holds_while_the_daemon_is_down(daemon):
    fs = daemon("v100:1")
    gate, done = fs.gate(), fs.work / "done"
    check = in_job.command("memory", "processes_share_one_cap")
    job = fs.submit("--gpu-mem", "1G", "--", "sh", "-c",
                    f'echo up; {gate.shell}; "$@"; echo $? >{done}', "sh", *check)
    fs.wait_for_output(job, "up")
    fs.stop_daemon(9)
    gate.open()
    assert wait_until(lambda: done.exists() and done.read_text()) == "0\n"


def test_process_in_a_pid_namespace_belongs_to_its_job(daemon):
    if subprocess.run(["unshare", "--pid", "--fork", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a pid namespace")
    fs = daemon("v100:1")
    fs.run("--gpu-mem", "1G", "--",
           *in_job.command("memory", "process_in_a_pid_namespace_shares_the_cap"))
    job = fs.submit("--gpu-mem", "1G", "--", "unshare", "--pid", "--fork",
                    *cuda_program(f"alloc({100 * MIB}); hold()"))
    fs.wait_for(job, lambda now: now["gpu_mem_used_bytes"] == 400 * MIB)


def test_script_that_sets_the_device_mask_stays_on_its_own_gpus(daemon):
    fs = daemon("v100:4")
    fs.wait_for_state(fs.submit("-G", 2, "--", *fs.gate().command), "running")
    uuids = [gpu["uuid"][4:].replace("-", "") for gpu in fs.gpus()]
    for mask, meant in {"2,3": [2, 3], "3": [3], "0": [2], "1,0": [3, 2], "": []}.items():
        seen = fs.run("-G", 2, "--", *in_job.command("memory", "print_gpus_under_mask", mask))
        assert seen.stdout.split() == [uuids[index] for index in meant]


def test_process_without_its_page_says_so(daemon):
    done = daemon("v100:1").run("--gpu-mem", "1G", "--", "env", "FAIRSLICE_PAGE=/nonexistent",
                                *cuda_program("pass"))
    assert "/nonexistent: No such file or directory; this process is not held" in done.stderr


def test_interposer_makes_no_memory_errors(daemon):
    fs = daemon("v100:1")
    fs.run("--gpu-mem", "1G", "--gpu-limit", 90, "--", "valgrind", "-q", "--error-exitcode=9",
           fs.private / "examples/spin", "--fill", "--launch", "graph", "--kernels", 40)
