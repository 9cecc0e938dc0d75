"""task-spooler and pueue, each with a private server, and one way to time commands."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, Iterator, List, Sequence

from rig import Failure, Unavailable, wait_until

# Every queue runs this many jobs at a time.
N_SLOTS = 4
TIMEOUT_S = 600


@dataclass(frozen=True)
class Client:
    """A queue's command. Its environment is small, which favours those that store it."""

    command: Sequence[str]
    variables: Dict[str, str]

    def environment(self) -> Dict[str, str]:
        return {"PATH": "/usr/bin:/bin", **self.variables}

    def time_s(self, *arguments: str, times: int = 1) -> float:
        """Runs the command that many times, a process each, and returns how long it all took."""
        argv = [*self.command, *arguments]
        if times > 1:
            loop = f'i=0; while [ $i -lt {times} ]; do "$@" || exit; i=$((i + 1)); done'
            argv = ["sh", "-c", loop, "sh", *argv]
        started = time.perf_counter()
        # With a timeout, subprocess would poll for the end, and add to the time.
        with subprocess.Popen(argv, env=self.environment(), stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            errors = process.communicate()[1]
        elapsed_s = time.perf_counter() - started
        if process.returncode != 0:
            raise Failure(f"{shlex.join(argv)}: {errors.decode(errors='replace').strip()}")
        return elapsed_s

    def output(self, *arguments: str) -> str:
        done = subprocess.run([*self.command, *arguments], env=self.environment(), text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S)
        return done.stdout if done.returncode == 0 else ""


@contextlib.contextmanager
def task_spooler(folder: Path) -> Iterator[Client]:
    program = shutil.which("tsp")
    if not program:
        raise Unavailable("needs Debian's task-spooler")
    with tempfile.TemporaryDirectory(dir=folder) as home:
        client = Client([program], {"TS_SOCKET": f"{home}/socket", "TMPDIR": home,
                                    "TS_SLOTS": str(N_SLOTS), "TS_MAXFINISHED": "1000000"})
        # Its first command leaves the server behind, which would hold a pipe open.
        subprocess.run([program], env=client.environment(), stdin=subprocess.DEVNULL,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        try:
            yield client
        finally:
            client.output("-K")


def find_pueue() -> Path:
    """Returns the folder of conda-forge's pueue, and installs it if need be."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "fairslice" / "pueue"
    if not (prefix / "bin" / "pueued").exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix),
                        "--override-channels", "--channel", "conda-forge", "pueue"],
                       capture_output=True, timeout=TIMEOUT_S)
    if not (prefix / "bin" / "pueued").exists():
        raise Unavailable("needs pueue from conda-forge, and micromamba to install it")
    return prefix / "bin"


@contextlib.contextmanager
def pueue_server(home: Path) -> Iterator[Client]:
    programs, config = find_pueue(), home / "pueue.yml"
    config.write_text(json.dumps({"shared": {
        "pueue_directory": str(home), "runtime_directory": str(home), "use_unix_socket": True,
        "unix_socket_path": str(home / "socket")}}))
    client = Client([str(programs / "pueue"), "--config", str(config)], {"HOME": str(home)})
    with subprocess.Popen([programs / "pueued", "--config", config], env=client.environment(),
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: client.output("parallel", str(N_SLOTS)), "pueue to start")
            yield client
        finally:
            server.terminate()


@contextlib.contextmanager
def pueue(folder: Path, n_queued: int = 0) -> Iterator[Client]:
    """Queued jobs are copies of a real one in its state file: submitting them takes minutes."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        home = Path(name)
        if n_queued:
            with pueue_server(home) as client:
                client.time_s("pause")
                client.time_s("add", "true")
            state = json.loads((home / "state.json").read_text())
            state["tasks"] = {str(i): {**state["tasks"]["0"], "id": i} for i in range(n_queued)}
            (home / "state.json").write_text(json.dumps(state))
        with pueue_server(home) as client:
            yield client


def pueue_results(client: Client) -> List[str]:
    tasks = json.loads(client.output("status", "--json"))["tasks"].values()
    return [task["status"].get("Done", {}).get("result", "") for task in tasks]
