"""The HTTP API, as a client other than the CLI meets it."""

import contextlib
import http.client
import json
import os
import socket

import pytest

from harness import TIMEOUT_S, wait_until

PROGRAM = {"argv": ["/bin/true"], "cwd": "/"}
MALFORMED = [
    b"", b"{", b"[]", b"\xff", b'{"program": {}, "program": {}}', b"[" * 100_000,
    {}, {"program": None}, {"program": PROGRAM, "uid": 0}, {"program": PROGRAM, "name": 5},
    *({"program": {**PROGRAM, **change}} for change in (
        {"argv": []}, {"argv": "true"}, {"argv": [1]}, {"argv": ["a\0b"]}, {"env": {"A": "1"}},
        {"cwd": "relative"}, {"cwd": None}, {"umask": 4096}, {"stdout": 1}, {"gid": 0})),
    *({"program": PROGRAM, "request": request} for request in (
        [], {"n_gpus": -1}, {"n_gpus": 2**32 + 1}, {"n_gpus": "1"}, {"gpu_mem_bytes": -1},
        {"gpu_mem_fraction": 2}, {"gpu_mem_bytes": 2**30, "gpu_mem_fraction": 0.5},
        {"weight": 0}, {"weight": 1e300}, {"gpu_limit": -1}, {"time_limit_s": 1e300},
        {"gpu_types": "x" * 1000}, {"colour": "red"}, {"n_cpus": -1}, {"retries": 2**32},
        {"priority": 2**32}, {"warning_signal": 999}, {"host_mem_bytes": -1}, {"likeness": 1},
        {"limit_is_imposed": True})),
    *({"program": PROGRAM, **extra} for extra in (
        {"array": 5}, {"array": ""}, {"array": "0-100000"}, {"dependency": "afterok:9"},
        {"dependency": "1:" * 20_000 + "1"}, {"hold": 1})),
    {"program": {**PROGRAM, "script": "true"}},
]
MALFORMED_UPDATES = [
    b"", b"[]", {"uid": 0}, {"name": ""}, {"request": []}, {"request": {"weight": 0}},
    {"request": {"colour": "red"}}, {"program": {"argv": ["id"]}}, {"program": {"cwd": "relative"}},
    {"program": 1}, {"dependency": "soon"}, {"array_limit": -1}, {"array_limit": 2},
    {"request": {"limit_is_imposed": False}}, {"program": {"append": 1}},
]


@pytest.fixture
def fs(daemon):
    return daemon("v100:1")


@contextlib.contextmanager
def request(fs, method, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(TIMEOUT_S)
        connection.sock.connect(str(fs.socket))
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body)
        with connection.getresponse() as response:
            yield response


def call(fs, method, path, body=None):
    with request(fs, method, path, body) as response:
        assert response.getheader("Content-Type") == "application/json"
        return response.status, json.load(response)


def test_a_malformed_update_changes_nothing(fs):
    job = fs.submit("--hold", "true")
    before = fs.show(job)
    for body in MALFORMED_UPDATES:
        assert call(fs, "POST", f"/v1/jobs/{job}/update", body)[0] == 400, body
    assert fs.show(job) == before


def test_a_wait_needs_the_ids_of_jobs(fs):
    for body in (b"[]", {}, {"ids": []}, {"ids": ["1"]}, {"ids": [1] * 10_001}):
        assert call(fs, "POST", "/v1/wait", body)[0] == 400
    assert call(fs, "POST", "/v1/wait", {"ids": [7]})[0] == 404


def test_a_job_can_be_submitted_watched_and_cancelled(fs):
    program = {"argv": ["/bin/sleep", "600"], "cwd": "/"}
    status, job = call(fs, "POST", "/v1/jobs", {"program": program})
    assert (status, job["id"], job["name"], job["state"]) == (200, 1, "sleep", "running")
    with request(fs, "GET", "/v1/jobs/1/watch") as watch:
        assert json.loads(watch.readline())["state"] == "running"
        assert call(fs, "POST", "/v1/jobs/1/cancel")[0] == 200
        assert [json.loads(line)["state"] for line in watch if line.strip()] == ["cancelled"]
    assert call(fs, "GET", "/v1/jobs") == (200, [])
    assert call(fs, "GET", "/v1/daemon")[1]["pid"] == fs.daemon.pid


def test_malformed_requests_get_a_clear_refusal(fs):
    for body in MALFORMED:
        status, reply = call(fs, "POST", "/v1/jobs", body)
        assert status == 400 and reply["error"], body
    for path in ("/", "/v1/jobs/", "/v1/jobs/x", "/v1/jobs/1", "/v1/jobs/1/watch",
                 "/v1/jobs/1/cancel", f"/v1/jobs/{10**30}"):
        assert call(fs, "GET", path)[0] == 404, path
    assert call(fs, "GET", "/v1/jobs?some=1")[0] == 400
    assert call(fs, "GET", "/v1/jobs?all=1") == (200, [])


def test_clients_that_hang_up_leave_nothing_behind(fs):
    def n_descriptors():
        return len(os.listdir(f"/proc/{fs.daemon.pid}/fd"))

    job = fs.submit("sleep", 600)
    wait_until(lambda: fs.processes("fairslice-reader"), "the job to have all its descriptors")
    before = n_descriptors()
    body = json.dumps({"program": PROGRAM})
    whole = f"POST /v1/jobs HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    for text in 5 * ["", "nonsense\r\n\r\n", whole[:-5], whole]:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(fs.socket))
            client.sendall(text.encode())
        with request(fs, "GET", f"/v1/jobs/{job}/watch") as watch:
            assert json.loads(watch.readline())["id"] == job
    wait_until(lambda: n_descriptors() <= before)
    with request(fs, "GET", f"/v1/jobs/{job}/watch"):
        fs.stop_daemon()


def test_environments_of_queued_jobs_are_not_kept_in_memory(daemon):
    fs = daemon("v100:1", env={"ASAN_OPTIONS": "quarantine_size_mb=1"})

    def submit_and_weigh(count):
        for _ in range(count):
            body = {"program": {**PROGRAM, "env": ["BIG=" + "x" * 100_000]}}
            assert call(fs, "POST", "/v1/jobs", body)[0] == 200
        with open(f"/proc/{fs.daemon.pid}/statm") as statm:
            return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    fs.submit("sleep", 600)
    warm = submit_and_weigh(50)
    assert submit_and_weigh(150) - warm < 150 * 100_000 / 3
    assert len(fs.ps()) == 201
