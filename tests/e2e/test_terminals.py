"""run with stdin and a terminal, attach, exec and shell."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from harness import ALICE, BOB, GIB, cuda_program, is_alive, needs_root, wait_until
from terminal import Terminal


@pytest.fixture
def fs(daemon):
    return daemon("v100:1")


def start_shell(fs, body):
    """Returns a shell in which $use runs a CUDA program."""
    (fs.work / "use.py").write_text(cuda_program(body)[-1])
    shell = Terminal(fs, "shell",
                     env={"SHELL": "/bin/sh", "PS1": "sh> ", "use": f"{sys.executable} use.py"})
    shell.expect("sh> ")
    return shell


def test_a_shell_is_not_moved_while_a_full_disk_keeps_it_from_its_gpu(daemon):
    fs = daemon("v100:1,move-cost=0", "moves = manual\n")
    shell = start_shell(fs, "print('got', alloc(1 << 20))")
    fs.run("--gpu-mem", "1G", "true")  # which waits for the probe
    fs.cli("update", 1, "-J", "saved")  # so that no other commit is due
    limits = resource.prlimit(fs.daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(fs.daemon.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    shell.type("$use\n")
    fs.wait_for(1, lambda now: now["gpus"])
    assert "just getting its GPU" in fs.cli("suspend", 1, status=1).stderr
    resource.prlimit(fs.daemon.pid, resource.RLIMIT_FSIZE, limits)
    shell.expect("got 0")


def test_run_passes_stdin_whole_and_ends_it(fs):
    data = os.urandom(3 << 20)
    child = fs.popen("run", "cat", stdin=subprocess.PIPE, text=False)
    assert child.communicate(data, timeout=60) == (data, b"")
    assert child.returncode == 0


def test_stdin_waits_for_a_queued_job_and_may_go_unread(fs):
    gate = fs.gate()
    fs.submit(*gate.command)
    child = fs.popen("run", "head", "-n1", stdin=subprocess.PIPE)
    assert "queued" in child.stderr.readline()
    gate.open()
    assert child.communicate("line\n" * 200_000, timeout=60)[0] == "line\n"
    assert child.returncode == 0


def test_pdb_works(fs):
    (fs.work / "bug.py").write_text("x = 6 * 7\nbreakpoint()\nraise SystemExit(x - 39)\n")
    terminal = Terminal(fs, "run", sys.executable, "bug.py")
    terminal.expect("(Pdb) ")
    terminal.wait_until_raw()
    terminal.type("p x + 100\r")
    assert terminal.expect("(Pdb) ").split()[-1].endswith("142")
    terminal.type("c\r")
    assert terminal.status() == 3


def test_the_job_has_the_terminals_size_and_its_ctrl_c(fs):
    terminal = Terminal(fs, "run", "--wrap", "trap 'stty size' WINCH; trap 'exit 7' INT; "
                        "stty size; while :; do sleep 0.05; done", size=(31, 101))
    terminal.expect("31 101")
    terminal.wait_until_raw()
    terminal.resize(40, 120)
    terminal.expect("40 120")
    terminal.type("\x03")
    assert terminal.status() == 7


def test_after_a_hang_up_the_job_goes_on_and_no_output_is_lost(fs):
    gate = fs.gate()
    first = Terminal(fs, "run", "--wrap",
                     f"echo before; {gate.shell}; seq 20000; read word; echo got-$word; exit 4")
    first.expect("before")
    first.hang_up()
    gate.open()
    fs.wait_for_output(1, "20000")
    second = Terminal(fs, "attach", 1)
    shown = second.expect("20000").split()
    assert shown[shown.index("before"):][1:] == [str(i) for i in range(1, 20000)]
    second.wait_until_raw()
    second.type("back\r")
    second.expect("got-back")
    assert second.status() == 4


def test_a_terminal_can_leave_be_displaced_and_cancel(fs):
    first = Terminal(fs, "run", "cat")
    first.wait_until_raw()
    first.type("\x1dd")
    first.expect("'fairslice attach 1' returns to it")
    assert first.status() == 1

    second = Terminal(fs, "attach", 1)
    second.wait_until_raw()
    third = Terminal(fs, "attach", 1)
    second.expect("goes on at another terminal")
    assert second.status() == 0
    third.wait_until_raw()
    third.type("\x1dc")
    third.status()
    assert fs.show(1)["state"] == "cancelled"


def test_a_terminal_outlives_the_daemon(fs):
    terminal = Terminal(fs, "run", "--wrap", "read a; echo $a$a; read b; exit $b")
    terminal.wait_until_raw()
    fs.stop_daemon(signal.SIGKILL)
    terminal.type("ab\r")
    terminal.expect("abab")
    fs.resume_daemon()
    terminal.type("5\r")
    assert terminal.status() == 5


def test_attach_only_watches_a_batch_job(fs):
    gate = fs.gate()
    job = fs.submit("--wrap", f"echo one; {gate.shell}; echo two; exit 6")
    leaver, stayer = fs.popen("attach", job), fs.popen("attach", job)
    assert leaver.stdout.readline() == stayer.stdout.readline() == "one\n"
    leaver.send_signal(signal.SIGINT)
    assert leaver.wait(60) == 0
    gate.open()
    assert (stayer.communicate(timeout=60)[0], stayer.returncode) == ("two\n", 6)


def test_exec_shares_the_jobs_gpu_and_cap(daemon):
    fs = daemon("v100:2")
    fs.submit("sleep", 600)
    job = fs.submit("--gpu-mem", "4G", "--", *cuda_program(f"assert alloc({2 * GIB}) == 0; hold()"))
    fs.wait_for_output(job, "ready")
    inside = cuda_program(f"print(alloc({2 * GIB}), alloc({GIB // 2})); sys.exit(3)")
    assert fs.cli("exec", job, "--", *inside, status=3).stdout == "2 0\n"
    seen = fs.cli("exec", job, "--", "printenv", "CUDA_VISIBLE_DEVICES").stdout
    assert seen == "1\n"
    assert "cannot run" in fs.cli("exec", job, "--", "no-such-program", status=127).stderr


def test_exec_ends_with_the_job_and_needs_it_running(fs):
    job, queued = fs.submit("sleep", 600), fs.submit("--hold", "true")
    fs.wait_for_state(job, "running")
    assert "cannot enter job 2" in fs.cli("exec", queued, "--", "true", status=1).stderr
    child = fs.popen("exec", job, "--", "sh", "-c", "setsid sleep 600 & echo $!; wait")
    stray = int(child.stdout.readline())
    fs.cli("cancel", job)
    assert "has ended" in child.communicate(timeout=60)[1]
    assert not is_alive(stray)


@needs_root
def test_only_the_owner_attaches_or_enters(public):
    fs = public.start_daemon("v100:1")
    hers = Terminal(fs, "run", "cat", **ALICE)
    hers.wait_until_raw()
    for command in (["attach", 1], ["exec", 1, "--", "true"], ["rerun", 1]):
        assert "61001" in fs.cli(*command, status=1, **BOB).stderr
    knock = fs.spawn([sys.executable, "-c", "import socket, sys; "
                      "socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).connect(sys.argv[1])",
                      fs.show(1)["console_path"]], **BOB)
    assert "PermissionError" in knock.communicate(timeout=60)[1]
    hers.type("\x04")
    assert hers.status() == 0


def test_a_shell_starts_at_once_waits_at_its_first_cuda_call_and_gives_the_slice_back(fs):
    blocker = fs.submit("sleep", 600)
    shell = start_shell(fs, f"print('got', alloc({GIB}), alloc({8 * GIB}))")
    assert (fs.show(2)["state"], fs.show(2)["gpus"]) == ("running", [])

    shell.type("$use\r")
    shell.expect("no GPU yet: ")
    fs.cli("cancel", blocker)
    shell.expect("got 0 2")
    fs.run("true")
    assert fs.show(2)["gpus"] == []

    shell.type("$use; exit 9\r")
    shell.expect("got 0 2")
    assert shell.status() == 9


def test_ctrl_c_ends_a_shells_wait_for_a_gpu_and_leaves_the_line(fs):
    blocker = fs.submit("sleep", 600)
    shell = start_shell(fs, "")
    shell.type("$use\r")
    shell.expect("no GPU yet")
    shell.type("\x03")
    shell.expect("sh> ")
    gate = fs.gate()
    after = fs.submit(*gate.command)
    fs.cli("cancel", blocker)
    assert fs.gpus()[0]["jobs"] in ([], [after])
    fs.wait_for_state(after, "running")


def test_a_shells_slice_survives_a_restart_of_the_daemon(fs):
    shell = start_shell(fs, "print('got it'); hold()")
    fs.stop_daemon(signal.SIGKILL)
    shell.type("$use\r")
    shell.expect("the daemon is away")
    fs.resume_daemon()
    shell.expect("got it")
    fs.stop_daemon(signal.SIGKILL)
    fs.resume_daemon()
    wait_until(lambda: fs.gpus()[0]["jobs"] == [1])
    assert fs.show(fs.submit("true"))["state"] == "pending"


@pytest.mark.parametrize("command", ["attach", "logs -f"])
def test_a_job_cannot_follow_its_own_output(daemon, command):
    ran = daemon("v100:1").run("--wrap", f"fairslice {command} $FAIRSLICE_JOB_ID", status=2)
    assert "cannot follow its own output" in ran.stderr
