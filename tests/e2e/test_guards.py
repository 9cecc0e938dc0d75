"""The guards of docs/security.md that no one feature's tests cover, tried by real users."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ALICE, BOB, GIB, TIMEOUT_S, needs_root
from moving import Stage

pytestmark = needs_root

ADMIN = {"user": 61003, "group": 61003, "extra_groups": [61200]}
NOBODY = 65534
CHECKOUT = Path(__file__).resolve().parents[2]
ROUTES = CHECKOUT / "src" / "daemon" / "api" / "server.c"
POSTER = """
import json, os, socket, sys
for path, body in json.load(sys.stdin):
    link, text = socket.socket(socket.AF_UNIX), json.dumps(body)
    link.connect(os.environ["FAIRSLICE_SOCKET"])
    head = f"POST {path} HTTP/1.0\\r\\nContent-Length: {len(text)}\\r\\n\\r\\n"
    link.sendall((head + text).encode())
    print(link.makefile().read().split()[1])
"""


def post(fs, calls, launcher=(), **user):
    """Makes each call of (path, body) as that user, and returns the statuses."""
    child = fs.spawn([*launcher, sys.executable, "-S", "-c", POSTER], stdin=subprocess.PIPE, **user)
    out, errors = child.communicate(json.dumps(calls), TIMEOUT_S)
    assert child.returncode == 0, errors
    return [int(status) for status in out.split()]


def python(fs, code, *args, **user):
    """Starts the code, and returns once it has printed a line."""
    child = fs.spawn([sys.executable, "-S", "-u", "-c", code, *args], **user)
    assert child.stdout.readline(), child.stderr.read()
    return child


def refusal_to_start(fs):
    return fs.cli("daemon", "--socket", fs.socket, "--state-dir", fs.state, "--config", os.devnull,
                  status=1).stderr


def test_every_change_is_refused_to_another_user(public):
    fs = public.start_daemon("v100:1", "admin_group = 61200")
    job = fs.submit("--gpu-mem", "1G", "sleep", 600, **ALICE)
    fs.wait_for_state(job, "running")
    fs.cli("reserve", "--user", 61001, "--start", "+9d", "--for", "1h")
    bodies = {"/v1/clean": {"all_users": True}, "/v1/reservations/cancel": {"id": 1},
              "/v1/jobs/#/migrate": {"to": "0"}}
    routes = sorted(set(re.findall(r'EVHTTP_REQ_POST, "([^"]+)"', ROUTES.read_text()))
                    - {"/v1/jobs", "/v1/wait", "/v1/slurm"})
    calls = [(route.replace("#", str(job)), bodies.get(route, {})) for route in routes]
    assert len(routes) > 15
    assert dict(zip(routes, post(fs, calls, **BOB))) == dict.fromkeys(routes, 403)

    # Each of these would let an administrator act as the job's owner, or as root.
    guest = {"key": "k", "name": "n", "gpus": ["0"], "request": {"gpu_mem_bytes": GIB}}
    assert post(fs, [(f"/v1/jobs/{job}/rerun", {}), (f"/v1/jobs/{job}/enter", {"env": []}),
                     ("/v1/guests", {**guest, "page": str(fs.work / "page")})],
                **ADMIN) == [403] * 3
    assert fs.show(job)["state"] == "running" and not (fs.work / "page").exists()


def test_no_file_of_a_job_or_the_daemon_is_open_to_another_user(public):
    fs = public.start_daemon("v100:1")
    (fs.work / "job.sh").write_text("#!/bin/sh\nsleep 600\n")
    fs.wait_for_state(fs.submit("--gpu-mem", "1G", "job.sh", **ALICE), "running")
    paths = [path for path in [fs.state, *fs.state.rglob("*")] if "emulator" not in path.parts]
    assert {"1.script", "1.progress", "1.record"} <= {path.name for path in paths}

    def reachable(user):
        child = fs.spawn(["find", *paths, "-maxdepth", 0, "(", "-readable", "-o", "-writable", ")",
                          "-printf", "%f\n"], **user)
        return set(child.communicate()[0].split())
    assert reachable(BOB) == set()
    assert reachable(ALICE) == {"1.out", "1.page", "1.progress", "1.script"}


def test_nothing_is_sent_to_a_socket_that_another_user_listens_on(public):
    path = public.env["FAIRSLICE_SOCKET"] = str(public.work / "socket")
    impostor = python(public, """
import os, socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1]), os.chmod(sys.argv[1], 0o666), server.listen(), print("listening")
print([server.accept()[0].recv(100) for _ in range(2)])""", path, **BOB)
    assert "another user listens" in public.cli("submit", "true", status=1, **ALICE).stderr
    public.cli("metrics", status=1, **ALICE)
    assert impostor.stdout.readline() == "[b'', b'']\n"


def test_root_is_trusted_from_a_user_namespace_that_does_not_map_it(public):
    if public.spawn(["unshare", "--map-current-user", "true"], **ALICE).wait():
        pytest.skip("users may not make namespaces here")
    public.start_daemon("v100:1")
    child = public.spawn(["unshare", "--map-current-user", public.prefix / "bin/fairslice", "ps"],
                         **ALICE)
    assert child.wait() == 0, child.stderr.read()


@pytest.mark.parametrize("owner, mode",
                         [(BOB["user"], 0o755), (NOBODY, 0o755), (0, 0o777), (0, 0o775)])
def test_root_refuses_a_state_folder_that_another_user_could_replace(sandbox, owner, mode):
    folder = sandbox.root / "open"
    (folder / "state").mkdir(mode=0o755, parents=True)
    os.chown(folder, owner, BOB["group"])
    folder.chmod(mode)
    (sandbox.root / "link").symlink_to(folder / "state")
    for sandbox.state in (folder / "state", sandbox.root / "link"):
        assert f"another user can change {folder}," in refusal_to_start(sandbox)
    sandbox.state = folder / "new" / "state"
    assert "--state-dir" in refusal_to_start(sandbox) and not (folder / "new").exists()
    sandbox.state = folder
    assert re.search("belongs to another|other users can write", refusal_to_start(sandbox))
    assert not list(folder.rglob("jobs.db"))


def test_root_is_warned_of_a_config_or_programs_that_another_user_can_change(sandbox):
    sandbox.copy_prefix()
    fs = sandbox.start_daemon("v100:1")
    assert "another user can change" not in fs.log.read_text()
    (fs.root / "fairslice.conf").chmod(0o666)
    os.chown(fs.private, BOB["user"], -1)
    fs.cli("reload")
    for path in (fs.root / "fairslice.conf", fs.private):
        assert f"another user can change {path}," in fs.log.read_text()


def test_another_user_cannot_hold_up_a_move_with_a_lock(public):
    stage, fs = Stage(public), public
    job, puppet = stage.submit(**ALICE)
    python(fs, """
import fcntl, glob, os, sys, time
for path in [sys.argv[1], *glob.glob(sys.argv[1] + "/*")]:
    try:
        fcntl.flock(os.open(path, os.O_RDONLY | os.O_NONBLOCK), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        assert path != sys.argv[1]
print("locked")
time.sleep(600)""", f"/proc/{puppet.pid}", **BOB)
    fs.cli("migrate", job, "--to", "1", **ALICE)
    stage.expect_on(job, puppet, 1)


def test_what_a_user_writes_reaches_no_terminal_raw(public):
    fs, text = public.start_daemon("v100:1"), "\x1b]0;seized\x07"
    blocker = fs.submit("sleep", 600)
    waiting = fs.submit("-J", text, "-G", f"v100,{text}:1", "-o", text, "--on-end", text, "--",
                        "echo", text, **ALICE)
    (fs.work / text).mkdir()
    failed = fs.submit("--hold", "-G", 0, "-D", text, "true", **ALICE)
    (fs.work / text).rmdir()
    fs.cli("release", failed)
    assert "seized" in fs.wait(failed)["reason"]
    for call in (["ps", "--all"], ["why", waiting], ["show", waiting], ["show", failed],
                 ["why", failed], ["why", blocker], ["show", "--json", waiting]):
        seen = fs.cli(*call)
        assert "\x1b" not in seen.stdout + seen.stderr, call
    assert "seized" in fs.cli("show", waiting).stdout and "\x1b" not in fs.log.read_text()


def test_a_request_of_countless_values_is_refused_unparsed(daemon):
    fs = daemon("v100:1")
    status, reply = fs.api("jobs", {"program": {"argv": [0] * 500_000}})
    assert status == 400 and b"500000 values" in reply
    fs.run("-G", 0, "true", *['",[{\\' * 20_000] * 10)


@pytest.fixture
def in_step(public):
    """A node of Slurm's, which is asked in vain. Returns a launcher that passes for a step."""
    (public.root / "bin").mkdir()
    (public.root / "bin" / "squeue").symlink_to("/bin/false")
    public.start_daemon("v100:1", "cluster = slurm", env={"PATH": str(public.root / "bin")})
    step = shutil.copy("/bin/sh", public.root / "slurmstepd")
    return lambda uid: [step, "-c", '"$@"; :', "-", "setpriv", f"--reuid={uid}", f"--regid={uid}",
                        "--clear-groups"]


def test_only_a_step_of_the_jobs_own_user_joins_a_slurm_job(public, in_step):
    fs, call = public, [("/v1/slurm", {"job": 7, "env": []})]
    fs.api("guests", {"key": "slurm 7", "name": "n", "uid": 61001, "gpus": ["0"], "request": {}})
    assert post(fs, call, in_step(61001)[:4], **ALICE) == [403]
    assert post(fs, call, in_step(61002)) == [403]
    assert post(fs, call, in_step(61001)) == [200]
    assert "Slurm starts" in fs.cli("submit", "true", status=2, **BOB).stderr


def test_one_users_questions_to_slurm_leave_room_for_anothers(public, in_step):
    calls = [("/v1/slurm", {"job": job, "env": []}) for job in range(1, 131)]
    assert post(public, calls, in_step(61002)) == [200] * 128 + [503] * 2
    assert post(public, calls[:1], in_step(61001)) == [200]


def test_the_threat_model_names_tests_that_exist():
    rows = re.findall(r"^\|.*\|(.*)\|$", (CHECKOUT / "docs" / "security.md").read_text(), re.M)
    named = set(re.findall(r"`(\w+)`", " ".join(row for row in rows if row.startswith(" `"))))
    tests = "".join(path.read_text() for path in (CHECKOUT / "tests").glob("*/test_*.py"))
    assert len(named) > 30 and {name for name in named if f"def test_{name}(" not in tests} == set()
