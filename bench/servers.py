"""Private servers on loopback, for the tests and benchmarks of the cluster controllers."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Sequence

from rig import PATIENCE_S, Failure, Process, wait_until


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


class Servers:
    """A folder and the processes started in it, which all end with it."""

    def __init__(self, prefix: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="fairslice-cluster-"))
        self.folder.chmod(0o755)
        # Jobs run as other users, who may not be able to enter the checkout.
        self.prefix = Path(shutil.copytree(prefix, self.folder / "prefix", symlinks=True))
        self.program = self.prefix / "bin" / "fairslice"
        self.private = self.prefix / "lib" / "fairslice"
        self.env: Dict[str, str] = {
            "PATH": f"{self.prefix}/bin:/usr/bin:/bin:/usr/sbin", "HOME": str(self.folder),
            # ASan's strstr() measures the whole text, and squeue's may have megabytes.
            "ASAN_OPTIONS": "verify_asan_link_order=0:intercept_strstr=0",
            "G_SLICE": "always-malloc", "UBSAN_OPTIONS": "halt_on_error=1"}
        self.processes: List[Process] = []

    def start(self, command: Sequence[object], env: Optional[Mapping[str, str]] = None) -> Process:
        words = [str(word) for word in command]
        log = self.folder / f"{len(self.processes)}-{Path(words[0]).name}.log"
        with open(log, "wb") as output:
            popen = subprocess.Popen(words, env={**self.env, **(env or {})}, cwd=self.folder,
                                     stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                     start_new_session=True)
        self.processes.append(Process(words[0], words, popen, log, Path(os.devnull)))
        return self.processes[-1]

    def serve(self, arguments: Sequence[object], env: Optional[Mapping[str, str]] = None,
              word: str = "serving") -> Process:
        """Starts fairslice, and returns once it has said that it is ready."""
        process = self.start([self.program, *arguments], env)

        def is_ready() -> bool:
            process.require_running()
            return word in process.output()

        wait_until(is_ready, f"fairslice {arguments[0]}")
        return process

    def start_daemon(self, node: str, gpus: str, config: str) -> Process:
        path = self.folder / f"{node}.conf"
        path.write_text(config)
        return self.serve(["daemon", "--config", path, "--socket", self.socket(node), "--state-dir",
                           self.folder / f"{node}-state", "--emulate", gpus])

    def socket(self, node: str) -> Path:
        return self.folder / f"{node}.socket"

    def run(self, *command: object, env: Optional[Mapping[str, str]] = None, check: bool = True,
            **options: Any) -> "subprocess.CompletedProcess[str]":
        options.setdefault("cwd", self.folder)
        done = subprocess.run([str(word) for word in command], env={**self.env, **(env or {})},
                              capture_output=True, text=True, timeout=2 * PATIENCE_S,
                              **options)
        if check and done.returncode != 0:
            raise Failure(f"{done.args} ended with status {done.returncode}: {done.stderr}")
        return done

    @staticmethod
    def stop(process: Process, how: int = signal.SIGTERM) -> int:
        process.popen.send_signal(how)
        return process.popen.wait(PATIENCE_S)

    def close(self) -> None:
        """Ends all, the latest first. Fails if one of fairslice's does not end cleanly."""
        failures = []
        for process in reversed(self.processes):
            if process.name == str(self.program) and process.popen.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.stop(process)
                if process.popen.returncode != 0:
                    failures.append(process.transcript())
            process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        if failures:
            raise Failure("\n".join(failures))
