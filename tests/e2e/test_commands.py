"""Wrong calls are refused at once with cause and remedy, and listings are fit for a terminal."""

import fcntl
import os
import pty
import re
import struct
import termios

import pytest

from harness import GIB

REFUSED_BY_THE_CLIENT = [
    ("--gpu-mem 8 true", "write 8G"),
    ("--gpu-mem 8X true", "unknown unit"),
    ("--gpu-mem 120% true", "at most 100"),
    ("--min-gpu-mem 50% true", "unknown unit"),
    ("-G a100 true", "a100:2"),
    ("-G -1 true", "number of GPUs"),
    ("--weight 0 true", "--weight"),
    ("--weight nan true", "--weight"),
    ("--nice 20 true", "-20 to 19"),
    ("--nice 1 --weight 2 true", "not both"),
    ("--gpu-limit 0 true", "above 0"),
    ("--gpu-limit 0.5 true", "write 50% or 0.5%"),
    ("-t soon true", "H:M:S"),
    ("--colour true", "unrecognized"),
    ("--wrap true true", "not both"),
    ("-G 1", "give a command"),
    ("no-such-program", "not found in PATH"),
    ("SEED=1 true", "to set a variable"),
    ("script.py", "./script.py"),
    ("./script.py", "chmod +x"),
    ("./missing", "No such file"),
    ("-D / ./script.py", "No such file"),
    ("/usr", "Is a directory"),
    ("-D missing true", "No such file"),
    ("-o missing/out true", "cannot write"),
]
REFUSED_BY_THE_DAEMON = [
    ("--gpu-mem 16G true", "the most is 15.75 GiB"),
    ("-G k80:1 --gpu-mem 12G true", "the most is 11.75 GiB"),
    ("--gpu-mem 100M true", "context"),
    ("--min-gpu-mem 24G true", "lower --min-gpu-mem"),
    ("-G h100:1 true", "2 v100 (16 GiB), 1 k80 (12 GiB)"),
    ("-G 3 true", "of one type"),
    ("-G 99 true", "from 0 to 16"),
    ("-G 0 --gpu-mem 1G true", "has no GPU"),
    (f"-J {'x' * 300} true", "name"),
]


def on_terminal(fs, *args, columns=80):
    master, slave = pty.openpty()
    with open(master, "rb", buffering=0) as screen:
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        fs.cli(*args, stdout=slave)
        os.write(slave, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += screen.read(4096)
        os.close(slave)
    return shown[:-1].decode().replace("\r\n", "\n")


def test_impossible_jobs_are_refused_and_never_queued(daemon):
    fs = daemon("v100:2,k80:1")
    (fs.work / "script.py").touch()
    for call, explanation in REFUSED_BY_THE_CLIENT + REFUSED_BY_THE_DAEMON:
        result = fs.cli("submit", *call.split(), status=2)
        assert explanation in result.stderr and result.stdout == "", call
    assert fs.ps("--all") == []


def test_help_and_mistakes_need_no_daemon(sandbox):
    assert sandbox.cli("--version").stdout.startswith("fairslice 0.")
    overview = sandbox.cli("--help").stdout
    for command in ("run", "submit", "ps", "show", "logs", "wait", "cancel", "gpus", "daemon"):
        assert f"\n  {command} " in overview
        assert sandbox.cli(command, "--help").stdout.startswith(f"Usage: fairslice {command} ")
    assert "Usage" in sandbox.cli(status=2).stderr
    assert "did you mean 'submit'" in sandbox.cli("sumbit", status=2).stderr
    assert "did you mean 'cancel'" in sandbox.cli("kill", status=2).stderr
    for call in (["show"], ["show", "x"], ["show", 1, 2], ["wait", 0], ["ps", 1]):
        assert "--help" in sandbox.cli(*call, status=2).stderr


@pytest.mark.parametrize("command, refused", [
    ("shell", "--array --retries --restartable"), ("kernel", "--array --hold --output --wrap"),
    ("update", "--wrap --container --hold"), ("rerun", "--wrap --container")])
def test_help_leaves_out_the_options_that_a_command_refuses(sandbox, command, refused):
    listed = re.findall(r"^  (?:-., |    )(--[a-z-]+)", sandbox.cli(command, "--help").stdout,
                        re.MULTILINE)
    assert "--gpu-mem" in listed and not set(listed) & set(refused.split())


def test_emulated_gpus_keep_the_configs_note_across_a_reload(daemon):
    fs = daemon("v100:1", "note = Ask in room 4.")
    assert fs.gpus()[0]["note"] == "These GPUs are emulated (v100:1). Ask in room 4."
    (fs.root / "fairslice.conf").write_text("note = Ask in room 5.\n")
    fs.cli("reload")
    assert fs.gpus()[0]["note"] == "These GPUs are emulated (v100:1). Ask in room 5."


def test_an_unknown_job_is_named(daemon):
    fs = daemon("v100:1")
    running = fs.submit("sleep", 600)
    for call in (["show"], ["logs"], ["cancel"], ["wait", running]):
        assert "there is no job 42" in fs.cli(*call, 42, status=1).stderr


def test_json_has_the_promised_keys(daemon):
    fs = daemon("k80:1,v100:1")
    job = fs.submit("-G", "V100:1", "--gpu-mem", "1.5G", "--nice", -5, "--gpu-limit", "50%",
                    "-t", 90, "sleep", 600)
    expected = {
        "id": job, "name": "sleep", "state": "running", "reason": None, "exit_code": None,
        "gpus": [1], "gpu_mem_used_bytes": 0, "gpu_time_s": 0, "progress": None,
        "migrations": 0, "gpu_mem_bytes": 1.5 * GIB, "weight": 3121 / 1024, "gpu_limit": 0.5,
        "time_limit_s": 5400, "warnings": [],
    }
    for shown in (fs.show(job), fs.ps()[0]):
        assert shown["user"] and {key: shown[key] for key in expected} == expected
    assert fs.show(job)["argv"] == ["sleep", "600"]

    gpu = fs.gpus()[1]
    expected = {"index": 1, "type": "v100", "mem_total_bytes": 16 * GIB, "mem_used_bytes": 0,
                "mem_reserved_bytes": 1.5 * GIB, "jobs": [job]}
    assert gpu["uuid"].startswith("GPU-") and {key: gpu[key] for key in expected} == expected


def test_listings_fit_the_terminal_and_cannot_steer_it(daemon):
    fs = daemon("v100:2")
    name = b"\x1b[2J\xc2\x9b\xff\n" + b"long" * 30
    fs.submit("-G", 2, "--gpu-mem", "10G", "-J", name, "sh", "-c", "sleep 600", b"\x1b]0;x\x07")
    fs.submit("-G", "v100,a100,h100,rtx3090:2", "--gpu-mem", "10G", "-J", name, "true")
    for call in (["ps"], ["gpus"], ["show", 1], ["ps", "--json"], ["show", "--json", 1]):
        shown = on_terminal(fs, *call)
        assert shown.isascii() and shown.replace("\n", "").isprintable(), call
        assert len(call) > 1 or max(map(len, shown.splitlines())) <= 80, shown
    assert "waiting for 10 GiB" in on_terminal(fs, "ps")
    assert "long" * 30 in fs.cli("ps").stdout


def test_emulation_is_never_silent(daemon):
    fs = daemon("v100:1")
    assert "emulated" in fs.log.read_text()
    assert "emulated" in fs.cli("gpus").stdout and "emulated" in fs.gpus()[0]["note"]


@pytest.mark.parametrize("words, meant", [
    ("run -t 5 --gpumem 8G true", "--gpu-mem"), ("submit -J --x --gres=gpu:1 true", "--gpus"),
    ("ps --jsno", "--json"), ("logs 1 --folow", "--follow"),
    ("kernel install --wieght 2", "--weight"), ("simulate --hlep", "--help"),
])
def test_a_mistyped_option_gets_a_suggestion(sandbox, words, meant):
    assert f"did you mean '{meant}'" in sandbox.cli(*words.split(), status=2).stderr


def test_the_jobs_own_options_get_no_suggestion(daemon):
    assert daemon("v100:1").run("-J", "--gpumem", "echo", "--gpumem").stdout == "--gpumem\n"
