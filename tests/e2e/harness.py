"""Drives the installed programs as a user would, each test with a home and daemon of its own."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Tuple, TypeVar

import pytest

MIB = 1 << 20
GIB = 1 << 30
# No test should come near this, even on a loaded machine.
TIMEOUT_S = 60
# Every process that a test starts inherits this variable, which is how strays are found.
MARK = "FAIRSLICE_TEST_SANDBOX"
ENDED = ("completed", "failed", "cancelled", "timeout")
# By default ASan holds back 256 MiB of freed memory, whose page faults cost more than the work, and
# measures the whole text at each strstr(), which makes splitting a long one quadratic.
QUICKER_ASAN = "quarantine_size_mb=32:intercept_strstr=0"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")

# The ids need no accounts.
ALICE = {"user": 61001, "group": 61001, "extra_groups": [61100, 61101]}
BOB = {"user": 61002, "group": 61002, "extra_groups": []}

# A job's name and output that a page, a terminal or a label would act on, were they not escaped.
HOSTILE_NAME = b"<img src=x onerror=alert(1)>\x1b[2J\xff\"\\"
HOSTILE_OUTPUT = ["printf", r"<script>alert(2)</script>\033]0;seized\007\033[2J\377 the end\n"]

T = TypeVar("T")
Job = Dict[str, Any]


def wait_until(condition: Callable[[], T], what: str = "", timeout: float = TIMEOUT_S) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)
    return value


def process_fields(pid: int) -> List[str]:
    """The fields of /proc/PID/stat that follow the name: state, parent, group, session, ..."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def is_alive(pid: int) -> bool:
    return process_fields(pid)[:1] not in ([], ["Z"], ["X"])


def cuda_program(body: str, device: int = 0) -> List[str]:
    """A command that makes a context, then runs the Python `body`.

    That can use `cuda` (the library), `alloc(bytes)` (returns the driver's status) and `hold()`
    (prints "ready" and sleeps until the process is killed).
    """
    return [sys.executable, "-S", "-c", f"""
import ctypes, os, sys, time
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), {device}) == 0
assert cuda.cuCtxSetCurrent(context) == 0
def alloc(size):
    return cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))
def hold():
    print("ready", flush=True)
    time.sleep(600)
{body}"""]


class Gate:
    """A command that runs until the test opens the gate, and then exits with `status`."""

    def __init__(self, path: Path, status: int = 0):
        self.path = path
        self.shell = f"while [ ! -e '{path}' ]; do sleep 0.05; done"
        self.command = ["sh", "-c", f"{self.shell}; exit {status}"]

    def open(self) -> None:
        self.path.touch()


class Sandbox:
    """A folder, an environment, and the fairslice commands that run in them.

    Arguments may be numbers or paths. Keyword arguments go to subprocess, except that `env` holds
    changes to the sandbox's environment, where None removes a variable.
    """

    def __init__(self, prefix: Path, root: Path):
        self.prefix = prefix
        self.root = root
        self.home = root / "home"
        self.work = root / "work"
        self.state = root / "state"
        self.socket = root / "socket"
        self.log = root / "daemon.log"
        self.reports = root / "sanitizers"
        self.daemon: Optional[subprocess.Popen] = None
        self._daemon_args: List[Any] = []
        self._daemon_options: Dict[str, Any] = {}
        self._children: List[subprocess.Popen] = []
        self._n_gates = 0
        root.chmod(0o755)
        for folder in (self.home, self.work, self.reports):
            folder.mkdir()
            folder.chmod(0o755 if folder == self.home else 0o1777)
        report = f"log_path={self.reports}/report"
        self.env = {
            MARK: str(root),
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LC_ALL": "C",
            "FAIRSLICE_SOCKET": str(self.socket),
            # A sanitized program may run as a job, with the interposer loaded ahead of ASan.
            "ASAN_OPTIONS": f"{report}:verify_asan_link_order=0:{QUICKER_ASAN}",
            "UBSAN_OPTIONS": f"{report}:halt_on_error=1:print_stacktrace=1",
            "G_SLICE": "always-malloc",
            "G_DEBUG": "fatal-warnings",
        }

    @property
    def private(self) -> Path:
        return self.prefix / "lib" / "fairslice"

    def copy_prefix(self, name: str = "prefix") -> None:
        """From now on uses a copy of the installation, which the test may change."""
        self.prefix = Path(shutil.copytree(self.prefix, self.root / name, symlinks=True))

    @property
    def emulator_env(self) -> Dict[str, str]:
        """The whole environment for a CUDA program outside fairslice, on the daemon's GPUs."""
        return {**self.env, "LD_LIBRARY_PATH": str(self.private / "emulator"),
                "FAIRSLICE_EMULATOR": str(self.state / "emulator"),
                "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}

    def spawn(self, argv: List[Any], env: Optional[Dict[str, Any]] = None,
              **options: Any) -> subprocess.Popen:
        """Starts any program, with pipes for its output. It is killed when the test ends."""
        merged = {**self.env, **(env or {})}
        options = {"cwd": self.work, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "text": True, **options}
        child = subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in argv],
            env={name: value for name, value in merged.items() if value is not None}, **options)
        self._children.append(child)
        return child

    def popen(self, *args: Any, **options: Any) -> subprocess.Popen:
        """Starts `fairslice ARGS`."""
        return self.spawn([self.prefix / "bin" / "fairslice", *args], **options)

    def cli(self, *args: Any, status: Optional[int] = 0, timeout: float = TIMEOUT_S,
            **options: Any) -> subprocess.CompletedProcess:
        """Runs `fairslice ARGS`, which must exit with `status` unless that is None."""
        child = self.popen(*args, **options)
        out, err = child.communicate(timeout=timeout)
        assert status in (None, child.returncode), \
            f"fairslice {args} exited with {child.returncode}\nstdout: {out}\nstderr: {err}"
        return subprocess.CompletedProcess(args, child.returncode, out, err)

    def run(self, *args: Any, **options: Any) -> subprocess.CompletedProcess:
        return self.cli("run", *args, **options)

    def submit(self, *args: Any, **options: Any) -> int:
        return int(self.cli("submit", *args, **options).stdout)

    def show(self, job: int, **options: Any) -> Job:
        return json.loads(self.cli("show", "--json", job, **options).stdout)

    def ps(self, *args: Any, **options: Any) -> List[Job]:
        return json.loads(self.cli("ps", "--json", *args, **options).stdout)

    def gpus(self) -> List[Dict[str, Any]]:
        return json.loads(self.cli("gpus", "--json").stdout)

    def api(self, path: str, body: Any = None) -> Tuple[int, bytes]:
        """Gets /v1/PATH, or posts the body to it, and returns the reply's status and body."""
        text = b"" if body is None else json.dumps(body).encode()
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(TIMEOUT_S)
            link.connect(str(self.socket))
            link.sendall(f"{'POST' if text else 'GET'} /v1/{path} HTTP/1.0\r\n"
                         f"Content-Length: {len(text)}\r\n\r\n".encode() + text)
            head, _, reply = link.makefile("rb").read().partition(b"\r\n\r\n")
        return int(head.split()[1]), reply

    def get(self, path: str) -> Any:
        return json.loads(self.api(path)[1])

    def logs(self, job: int) -> str:
        return self.cli("logs", job).stdout

    def wait(self, job: int, timeout: float = TIMEOUT_S) -> Job:
        """Returns the job once it has ended, in whatever way."""
        self.cli("wait", job, status=None, timeout=timeout)
        ended = self.show(job)
        assert ended["state"] in ENDED
        return ended

    def wait_for(self, job: int, condition: Callable[[Job], Any]) -> Job:
        """Returns the job once it meets the condition. Fails at once if it ends without."""
        def met() -> Optional[Job]:
            now = self.show(job)
            if condition(now):
                return now
            assert now["state"] not in ENDED, f"{now} ended with:\n{self.logs(job)}"
            return None
        return wait_until(met, f"job {job}")

    def wait_for_state(self, job: int, state: str) -> Job:
        return self.wait_for(job, lambda now: now["state"] == state)

    def wait_for_output(self, job: int, text: str) -> str:
        self.wait_for(job, lambda now: text in self.logs(job))
        return self.logs(job)

    def gate(self, status: int = 0) -> Gate:
        self._n_gates += 1
        return Gate(self.work / f"gate-{self._n_gates}", status)

    def start_daemon(self, spec: Optional[str] = None, config: str = "",
                     **options: Any) -> "Sandbox":
        """Starts the daemon on the emulated GPUs of `spec`, or else on the machine's driver.

        Moves are off unless `config` sets them, which spares the first GPU job the probe.
        """
        if not re.search(r"^moves *=", config, re.MULTILINE):
            config = re.sub(r"\n?\Z", "\n", config, 1) + "[daemon]\nmoves = off\n"
        config_file = self.root / "fairslice.conf"
        config_file.write_text(config)
        self._daemon_args = ["--socket", self.socket, "--state-dir", self.state,
                             "--config", config_file, *(["--emulate", spec] if spec else [])]
        self._daemon_options = options
        self.resume_daemon()
        return self

    def resume_daemon(self, timeout: float = TIMEOUT_S) -> None:
        """Starts the daemon as it was last started."""
        with open(self.log, "a+") as log:
            start = log.tell()
            daemon = self.daemon = self.popen("daemon", *self._daemon_args, stdout=log, stderr=log,
                                              **self._daemon_options)
        wait_until(lambda: b"serving" in self.log.read_bytes()[start:] or daemon.poll() is not None,
                   "the daemon", timeout)
        assert daemon.poll() is None, self.log.read_text()

    def stop_daemon(self, how: int = signal.SIGTERM) -> None:
        daemon, self.daemon = self.daemon, None
        assert daemon and daemon.poll() is None, f"the daemon has died:\n{self.log.read_text()}"
        daemon.send_signal(how)
        assert daemon.wait(TIMEOUT_S) == (-how if how == signal.SIGKILL else 0)

    def processes(self, name: str = "") -> List[int]:
        """The live processes that descend from this sandbox's, and whose program is `name`."""
        mark = f"{MARK}={self.root}\0".encode()
        parents, found = {}, set()
        for entry in Path("/proc").glob("[0-9]*"):
            pid = int(entry.name)
            try:
                parents[pid] = int(process_fields(pid)[1])
                if mark in (entry / "environ").read_bytes():
                    found.add(pid)
            except (OSError, IndexError):
                continue
        while more := {pid for pid, parent in parents.items() if parent in found} - found:
            found |= more
        return sorted(pid for pid in found
                      if is_alive(pid) and name in ("", self._program_of(pid)))

    @staticmethod
    def _program_of(pid: int) -> Optional[str]:
        try:
            return Path(os.readlink(f"/proc/{pid}/exe")).name
        except OSError:
            return None

    def _signal_all(self, name: str, how: int) -> bool:
        """Returns whether there was any such process."""
        pids = self.processes(name)
        for pid in pids:
            try:
                os.kill(pid, how)
            except ProcessLookupError:
                continue
        return bool(pids)

    def close(self) -> None:
        """Ends all that the test started, and fails if anything tripped a sanitizer."""
        try:
            if self.daemon:
                self.stop_daemon()
            if self._signal_all("fairslice-daemon", signal.SIGTERM):
                wait_until(lambda: not self.processes("fairslice-daemon"), "daemons to stop")
        finally:
            # Kills that land in a leak check at exit make it report, so reports are read first.
            reports = [path.read_text(errors="replace") for path in self.reports.iterdir()]
            wait_until(lambda: not self._signal_all("", signal.SIGKILL), "processes to end")
            for child in self._children:
                with child:
                    child.kill()
            errors = [text for text in reports if "ERROR: " in text or "runtime error" in text]
            assert not errors, "\n".join(errors)
        if self.log.exists():
            assert "runtime error" not in self.log.read_text(errors="replace")
