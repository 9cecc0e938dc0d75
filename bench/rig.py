"""A private daemon, and one way to run a program both as its job and without fairslice."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, Mapping, Optional, Sequence

Json = Dict[str, Any]

PATIENCE_S = 60.0


class Failure(Exception):
    """A measurement could not be taken. The message says why."""


class Unavailable(Exception):
    """This machine lacks what a measurement needs. The message says what."""


@dataclass
class Process:
    """A program that was started as a job, or bare."""

    name: str
    command: Sequence[str]
    popen: "subprocess.Popen[bytes]"
    stdout: Path
    stderr: Path

    def output(self) -> str:
        return "".join(path.read_text(errors="replace") for path in (self.stdout, self.stderr))

    def transcript(self) -> str:
        return f"$ {shlex.join(self.command)}\n{self.output()[-3000:]}".rstrip()

    def failure(self, what: str) -> Failure:
        return Failure(f"a program {what}\n{self.transcript()}")

    def require_running(self) -> None:
        if self.popen.poll() is not None:
            raise self.failure(f"ended early, with status {self.popen.returncode}")

    def finish(self, timeout_s: float = PATIENCE_S) -> str:
        """Waits for a successful end, and returns the standard output."""
        try:
            status = self.popen.wait(timeout_s)
        except subprocess.TimeoutExpired:
            raise self.failure(f"was still running after {timeout_s:.0f} s") from None
        if status != 0:
            raise self.failure(f"ended with status {status}")
        return self.stdout.read_text(errors="replace")

    def report(self, timeout_s: float = PATIENCE_S) -> Json:
        """Waits for a successful end, and returns the last JSON object printed."""
        lines = [line for line in self.finish(timeout_s).splitlines() if line.startswith("{")]
        if not lines:
            raise self.failure("printed no result")
        result: Json = json.loads(lines[-1])
        return result

    def kill(self) -> None:
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {timeout_s:.0f} s for {what}")
        time.sleep(0.05)


class Rig:
    """The fairslice installed at `prefix`, on GPUs emulated as `emulate` says, or on real ones."""

    def __init__(self, prefix: Path, emulate: Optional[str], config: str = "",
                 on_disk: bool = False) -> None:
        self.prefix = prefix
        self.program = prefix / "bin" / "fairslice"
        self.examples = prefix / "lib" / "fairslice" / "examples"
        self.emulate = emulate
        self.folder = self.socket = Path()
        self._config = config
        self._on_disk = on_disk
        self.gpus_in_use: List[Json] = []  # of the latest using() block
        self._environment: Dict[str, str] = {}
        self._bare_environment: Dict[str, str] = {}
        self._daemon: Optional[Process] = None
        self.processes: List[Process] = []  # of the latest using() block
        self._n_names = 0

    def __enter__(self) -> "Rig":
        # Jobs and the emulator map files in the state folder, and writing back would stall them.
        parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        # Unlike /tmp, /var/tmp is never kept in memory.
        self.folder = Path(tempfile.mkdtemp(prefix="fairslice-",
                                            dir="/var/tmp" if self._on_disk else parent))
        self.socket = self.folder / "socket"
        self._environment = dict(os.environ, FAIRSLICE_SOCKET=str(self.socket))
        try:
            self._start_daemon()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._daemon and self._daemon.popen.poll() is None:
                self._clear()
                self._daemon.popen.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._daemon.popen.wait(10)
        finally:
            if self._daemon:
                self._daemon.kill()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _start_daemon(self) -> None:
        config = self.folder / "config"
        config.write_text(self._config)
        command = [str(self.program), "daemon", "--config", str(config),
                   "--socket", str(self.socket), "--state-dir", str(self.folder / "state")]
        if self.emulate:
            command += ["--emulate", self.emulate]
        daemon = self._daemon = self._spawn(self.new_name(), command, self._environment)

        def is_listening() -> bool:
            daemon.require_running()
            return self.socket.exists()

        wait_until(is_listening, "the daemon to start")
        if not self.ask("gpus"):
            raise Failure(f"there is no GPU; try --emulate a100:2\n{daemon.output()}".rstrip())

    def _spawn(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> Process:
        paths = self.folder / f"{name}.out", self.folder / f"{name}.err"
        with open(paths[0], "wb") as stdout, open(paths[1], "wb") as stderr:
            popen = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL,
                                     stdout=stdout, stderr=stderr, start_new_session=True)
        return Process(name, command, popen, *paths)

    def _clear(self) -> None:
        """Ends everything that was started."""
        for process in self.processes:
            process.kill()
        # The waiting first, or each that is cancelled would let another start.
        jobs = sorted(self.ask("ps"), key=lambda job: bool(job["state"] == "running"))
        ids = list(dict.fromkeys(str(job.get("array_id") or job["id"]) for job in jobs))
        for first in range(0, len(ids), 1000):
            self.call("cancel", *ids[first:first + 1000])

    def daemon_pid(self) -> int:
        assert self._daemon
        return self._daemon.popen.pid

    def daemon_log(self) -> str:
        return self._daemon.output() if self._daemon else ""

    def new_name(self) -> str:
        self._n_names += 1
        return f"run-{self._n_names}"

    def call(self, *arguments: str) -> str:
        """Runs a fairslice command that must succeed, and returns its output."""
        try:
            done = subprocess.run([str(self.program), *arguments], env=self._environment,
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  errors="surrogateescape", timeout=PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise Failure(f"fairslice {arguments[0]} did not return") from None
        if done.returncode != 0:
            raise Failure(f"fairslice {' '.join(arguments)}: {done.stderr.strip()}")
        return done.stdout

    def ask(self, *arguments: str) -> Any:
        return json.loads(self.call(*arguments, "--json"))

    def record(self, process: Process) -> Json:
        """Returns what the daemon knows of a job."""
        for job in self.ask("ps", "--all"):
            if job["name"] == process.name:
                record: Json = self.ask("show", str(job["id"]))
                return record
        raise process.failure("is not among the daemon's jobs")

    @contextlib.contextmanager
    def using(self, n_gpus: int) -> Iterator[None]:
        """Makes all that starts in the block run on the same GPUs, and ends it after the block."""
        self._clear()
        self.processes = []
        gpus = self.ask("gpus")
        if len(gpus) < n_gpus:
            raise Unavailable(f"needs {n_gpus} GPUs, and there is {len(gpus)}")
        try:
            for _ in range(len(gpus) - n_gpus):
                self.call("submit", "--", "sleep", "infinity")
            self._bare_environment = self._environment_without_fairslice(n_gpus)
            indices = map(int, self._bare_environment["CUDA_VISIBLE_DEVICES"].split(","))
            self.gpus_in_use = [gpus[index] for index in indices]
            yield
        finally:
            self._clear()

    def _environment_without_fairslice(self, n_gpus: int) -> Dict[str, str]:
        """What a job would get, so the same driver and GPUs, less the interposer and its page."""
        listing = self.call("run", "--gpus", str(n_gpus), "--gpu-mem", "1G", "--", "env", "-0")
        environment = dict(entry.split("=", 1) for entry in listing.split("\0") if "=" in entry)
        for name in ("LD_PRELOAD", "FAIRSLICE_PAGE", "FAIRSLICE_JOB_ID", "MASTER_PORT",
                     "PET_MASTER_PORT"):
            environment.pop(name, None)
            if name in os.environ and not name.startswith("FAIRSLICE"):
                environment[name] = os.environ[name]
        return environment

    def start(self, command: Sequence[str], options: Optional[Sequence[str]],
              variables: Optional[Mapping[str, str]] = None,
              before: Sequence[str] = ()) -> Process:
        """Starts `command` as a job with these options or, given None, without fairslice.

        `before` is a command that runs the rest, as another user for instance.
        """
        name = self.new_name()
        environment = self._bare_environment
        if options is not None:
            environment = self._environment
            command = [str(self.program), "run", "-J", name, *options, "--", *command]
        environment = {**environment, **(variables or {})}
        self.processes.append(self._spawn(name, [*before, *command], environment))
        return self.processes[-1]
