"""The config file's terms, reloading, administrators, and what one user can take from the rest."""

import grp
import json
import os
import pwd
import resource
import signal
import sys

import pytest

from harness import ALICE, BOB, cuda_program, wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")

ADMIN = {"user": 61003, "group": 61003, "extra_groups": [61200]}
CLIENT = """
import os, socket, time
def connect(text=""):
    client = socket.socket(socket.AF_UNIX)
    client.connect(os.environ["FAIRSLICE_SOCKET"])
    try:
        client.sendall(text.encode())
    except OSError:
        pass
    return client
def get(path):
    return connect(f"GET {path} HTTP/1.0\\r\\n\\r\\n")
def reply(client):
    text = b""
    try:
        while piece := client.recv(1 << 16):
            text += piece
    except ConnectionResetError:
        pass
    return text.decode()
def hold(text="ready"):
    print(repr(text), flush=True)
    time.sleep(600)
"""


@pytest.fixture
def start(public):
    return lambda config="", **options: public.start_daemon("v100:1", config, **options)


def client(fs, body, user):
    """Starts a client of the API, and returns it with the first line that it prints."""
    child = fs.spawn([sys.executable, "-S", "-c", CLIENT + body], **user)
    line = child.stdout.readline()
    assert line, child.stderr.read()
    return child, line


def get(fs, path, user):
    return client(fs, f"print(reply(get('{path}')).partition('\\r\\n\\r\\n')[2])", user)[1]


def account(fs, user):
    return json.loads(get(fs, "/v1/daemon", user))["account"]


def rewrite(fs, config):
    (fs.root / "fairslice.conf").write_text(config)


def test_each_key_comes_from_the_user_then_the_first_group_then_the_default(start):
    nobody = pwd.getpwnam("nobody")
    fs = start(f"""
        [default]
        weight = 2
        max_gpus = 1
        max_running = 5
        [group root]
        max_running = 99
        [group {grp.getgrgid(nobody.pw_gid).gr_name}]
        weight = 3
        max_gpus = 2
        [group {nobody.pw_gid}]
        max_gpus = 3
        max_queued = 7
        [user nobody]
        weight = 4
        [user 61002]
        max_gpus = unlimited
        [user no-such-user]
        weight = 9""")
    keys = ("weight", "max_gpus", "max_running", "max_queued")
    users = [{"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}, ALICE, BOB]
    assert [[terms[key] for key in keys] for terms in (account(fs, user) for user in users)] == \
        [[4, 2, 5, 7], [2, 1, 5, 200000], [2, None, 5, 200000]]
    assert "line 18: there is no user 'no-such-user'" in fs.log.read_text()


def test_a_reload_takes_a_good_file_whole_and_nothing_of_a_bad_one(start):
    fs = start("job_env = COLOUR=red")
    assert account(fs, BOB)["weight"] == 1
    for mistake in ("wieght = 3", "weight = much", "[daemon]\nadmin_group = no-such-group"):
        rewrite(fs, f"job_env = COLOUR=blue\n[default]\n{mistake}")
        refusal = fs.cli("reload", status=2).stderr
        assert f"fairslice.conf:{3 + mistake.count(chr(10))}: " in refusal
        assert "the old settings stay" in refusal
    assert fs.run("printenv", "COLOUR").stdout == "red\n"

    rewrite(fs, "job_env = COLOUR=blue\nstate_dir = /elsewhere\n[default]\nweight = 3")
    assert "state_dir has changed" in fs.cli("reload").stderr
    assert fs.run("--", *cuda_program("print(os.environ['COLOUR'])")).stdout == "blue\n"
    assert account(fs, BOB)["weight"] == 3

    rewrite(fs, "[user 61002]\nweight = 5")
    fs.daemon.send_signal(signal.SIGHUP)
    wait_until(lambda: account(fs, BOB)["weight"] == 5)


def test_the_admin_group_sees_and_steers_everything(start):
    fs = start("admin_group = 61200")
    job = fs.submit("--wrap", "echo secret; sleep 600", **ALICE)
    assert "secret" in str(fs.show(job, **ADMIN)["argv"])
    wait_until(lambda: fs.cli("logs", job, **ADMIN).stdout == "secret\n")
    for command in (["drain", 0], ["undrain", 0], ["reload"]):
        assert "only root and the group 61200" in fs.cli(*command, status=1, **BOB).stderr
        fs.cli(*command, **ADMIN)
    fs.cli("cancel", job, **ADMIN)
    assert fs.show(job)["state"] == "cancelled"
    rewrite(fs, "")
    fs.cli("reload", **ADMIN)
    assert "argv" not in fs.show(job, **ADMIN)
    assert fs.spawn(["cat", fs.state / "logs" / f"{job}.out"], **ADMIN).wait() == 1

    rewrite(fs, "admin_group = 61002")
    fs.stop_daemon()
    fs.resume_daemon()
    assert fs.cli("logs", job, **BOB).stdout == "secret\n"


def test_a_user_with_all_their_jobs_keeps_nobody_else_from_running(start):
    fs = start("[default]\nmax_running = 1\nmax_queued = 1")
    running, waiting = (fs.submit("-G", 0, "sleep", 600, **ALICE) for _ in range(2))
    assert "max_queued" in fs.cli("submit", "true", status=None, **ALICE).stderr
    fs.run("-G", 0, "true", **BOB)
    assert [fs.show(job)["state"] for job in (running, waiting)] == ["running", "pending"]
    rewrite(fs, "[user 61001]\nmax_running = 2")
    fs.cli("reload")
    fs.wait_for_state(waiting, "running")


def test_no_route_and_no_helper_shows_what_is_private(start):
    fs = start()
    folder = fs.work / "secret-folder"
    folder.mkdir()
    folder.chmod(0o777)
    options = ["-J", "plain", "--gpu-mem", "1G", "-D", folder, "-o", "secret-%j", "--"]
    program = cuda_program("ctypes.CDLL(None).prctl(15, b'secret'); print('step 1/2'); hold()")
    running = fs.submit(*options, *program, env={"KEY": "secret"}, **ALICE)
    failed = fs.submit(*options, "sh", "-c", "exit 3", "secret", **ALICE)
    fs.wait(failed)
    waiting = fs.submit("-J", "plain", "--on-end", "echo secret", "-d", f"afterany:{running}",
                        "-a", "1-2", "-o", "secret-%a", "echo", "secret", **ALICE)
    behind = fs.submit("true", **BOB)
    fs.wait_for(running, lambda now: now["progress"])
    wait_until(lambda: "secret" in get(fs, "/v1/gpus", ALICE))

    paths = ["/v1/gpus", "/v1/daemon", "/v1/jobs", "/v1/jobs?all=1", f"/v1/jobs/{running}",
             f"/v1/jobs/{failed}", f"/v1/jobs/{failed}/watch", "/v1/usage",
             f"/v1/jobs/{waiting}", f"/v1/jobs/{waiting}?task=1",
             *(f"/v1/jobs/{job}/why" for job in (running, failed, waiting, behind))]
    _, seen = client(fs, f"print([reply(get(path)) for path in {paths}])", BOB)
    assert seen.count("200 OK") == len(paths) and "plain" in seen and "secret" not in seen
    for command in (["cancel"], ["hold"], ["release"], ["update", "-J", "mine"]):
        assert "belongs to 61001" in fs.cli(*command, waiting, status=1, **BOB).stderr
    (reader,) = fs.processes("fairslice-reader")
    with open(f"/proc/{reader}/status") as status, open(f"/proc/{reader}/cmdline") as command:
        identity = status.read()
        assert "secret" not in command.read()
    assert "Uid:" + "\t61001" * 4 in identity and "Groups:\t61100 61101" in identity


def test_a_user_with_all_their_connections_shuts_nobody_else_out(start):
    fs = start("[default]\nmax_connections = 3")
    hog, _ = client(fs, "held = [connect() for _ in range(3)]; hold()", ALICE)
    assert "3 connections" in fs.cli("ps", status=1, **ALICE).stderr
    fs.run("true", **BOB)
    hog.kill()
    wait_until(lambda: fs.cli("ps", status=None, **ALICE).returncode == 0)


def test_connections_cannot_use_up_the_daemons_descriptors(start):
    fs = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)))
    client(fs, "held = [connect() for _ in range(500)]; hold()", ALICE)
    fs.run("true", **BOB)
    assert len(os.listdir(f"/proc/{fs.daemon.pid}/fd")) < 100
    assert account(fs, BOB)["max_running"] == 25


def test_requests_are_limited_in_size_each_and_together(start):
    fs = start("max_request = 64K\nmax_buffered = 256K")
    assert "too large" in fs.cli("submit", "echo", "x" * 70_000, status=2, **ALICE).stderr
    _, refusal = client(fs, """
import select
head = "POST /v1/jobs HTTP/1.0\\r\\nContent-Length: 65000\\r\\n\\r\\n"
held = [connect(head + "x" * 60000) for _ in range(8)]
hold(reply(select.select(held, [], [])[0][0]))""", ALICE)
    assert " 429 " in refusal and "max_buffered" in refusal
    fs.run("echo", "x" * 50_000, **BOB)


def test_replies_that_are_not_read_are_limited(start):
    fs = start("max_buffered = 64K")
    job = fs.submit("-G", 0, "true", *["x" * 100_000] * 8, **ALICE)
    hog, _ = client(fs, f"held = get('/v1/jobs/{job}'); held.recv(1); hold()", ALICE)
    assert "unread replies" in fs.cli("ps", status=1, **ALICE).stderr
    fs.run("true", **BOB)
    hog.kill()
    wait_until(lambda: fs.cli("ps", status=None, **ALICE).returncode == 0)


def test_idle_and_slow_clients_are_dropped_and_watches_are_not(start):
    fs = start()
    gate = fs.gate()
    attached = fs.popen("run", *gate.command, **BOB)
    wait_until(fs.ps)
    rewrite(fs, "client_timeout = 1s")
    fs.cli("reload")
    _, replies = client(fs, """
idle, slow = connect(), connect("GET /")
try:
    while slow.send(b"x"):
        time.sleep(0.05)
except OSError:
    print([reply(idle)])""", ALICE)
    assert replies == "['']\n"
    gate.open()
    assert attached.communicate() == ("", "") and attached.returncode == 0


def test_only_an_administrator_raises_a_limit_that_others_rely_on(start):
    fs = start("admin_group = 61200")
    running = fs.submit("-G", 0, "-t", 60, "--signal", "USR1@600", "sleep", 600, **ALICE)
    waiting = fs.submit("-G", 0, "-t", 60, "-H", "true", **ALICE)
    fs.wait_for_state(running, "running")
    fs.cli("update", waiting, "-t", 90, **ALICE)
    fs.cli("update", waiting, "-t", 60, **ADMIN)
    fs.stop_daemon()
    fs.resume_daemon()
    for job in (running, waiting):
        fs.cli("update", job, "-t", 50, **ALICE)
        for limit in (51, 0):
            assert "only an admin" in fs.cli("update", job, "-t", limit, status=1, **ALICE).stderr
        fs.cli("update", job, "-t", 70, **ADMIN)
        assert fs.show(job)["time_limit_s"] == 70 * 60
    assert "--signal comes" in fs.cli("update", running, "-t", 10, status=2, **ALICE).stderr


def test_only_an_administrator_pins_a_job_that_has_started(start):
    fs = start()
    job = fs.submit("-a", "0-1", "--restartable", "sleep", 600, **ALICE)
    running, waiting = job + 1, job + 2
    fs.wait_for_state(running, "running")
    for target in (job, running):
        assert "only an admin" in fs.cli("update", target, "--no-move", status=1, **ALICE).stderr
    assert not fs.show(running)["no_move"] and not fs.show(waiting)["no_move"]
    body = json.dumps({"request": {"restartable": False}})
    post = f"POST /v1/jobs/{running}/update HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    assert "take away --restartable" in client(fs, f"hold(reply(connect({post!r})))", ALICE)[1]

    fs.cli("update", waiting, "--no-move", **ALICE)
    fs.cli("update", running, "--no-move")
    fs.cli("update", running, "--weight", 2, **ALICE)
    assert fs.show(running)["no_move"] and fs.show(waiting)["no_move"]
    fs.cli("update", job, "--move", **ALICE)
    assert not fs.show(running)["no_move"] and not fs.show(waiting)["no_move"]


def test_a_job_that_grows_loses_an_administrators_priority(start):
    fs = start()
    job = fs.submit("-H", "-a", "0-1%1", "--gpu-mem", "2G", "-t", 60, "true", **ALICE)
    for growth in (["--gpu-mem", "3G"], ["-t", 0], ["-c", 1], ["--retries", 1], ["-a", "%2"]):
        fs.cli("update", job, "--priority", 5000)
        fs.cli("update", job, "--gpu-mem", "1G", "-t", 30, "-J", "smaller", **ALICE)
        assert fs.show(job + 1)["priority"] == 5000
        assert "lost the priority" in fs.cli("update", job, *growth, **ALICE).stderr
        assert fs.show(job + 1)["priority"] == 0


def test_a_user_without_an_account_has_the_groups_of_the_connection(start):
    fs = start("[group 61101]\nmax_running = 1\n[group 61002]\nmax_gpus = 0")
    assert "quota is 0 GPUs" in fs.run("true", status=2, **BOB).stderr
    first, second = (fs.submit("-G", 0, "sleep", 600, **ALICE) for _ in range(2))
    fs.wait_for_state(first, "running")
    fs.stop_daemon()
    fs.resume_daemon()
    fs.run("-G", 0, "true")
    assert "quota of 1 running job" in fs.show(second)["reason"]
