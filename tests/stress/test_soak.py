"""Half an hour of mixed jobs must leave the long-lived processes no larger than they were.

The same mix runs round after round. Between rounds only the long jobs and the viewers are left, so
samples taken then are alike unless something grows.
"""

import collections
import http.client
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import ALICE, BOB, ENDED, TIMEOUT_S, cuda_program, needs_root, wait_until
from moving import Stage
from terminal import Terminal

LENGTH_S = 1800
ROUND_S = 15
TOP_INTERVAL_S = 2
# More than the timeline keeps, so that it and SQLite's cache are full before the first sample.
N_WARM_UP_JOBS = 4200
MAX_GROWTH = {"KiB": 128, "descriptors": 0, "threads": 0, "mappings": 2}
CONFIG = "round = 20s\nkill_grace = 2s\nsettle = 1s\non_job_end = true\n"
LIGHT_LOAD = ["--kernel-us", 500, "--batch", 1, "--queue", 1, "--pause-us", 100_000]


def measure(pid):
    """Memory is what no file backs, which is where a leak lies."""
    proc = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    return {"KiB": sum(int(status[key].split()[0]) for key in ("RssAnon", "VmSwap")),
            "descriptors": len(os.listdir(proc / "fd")),
            "threads": int(status["Threads"]),
            "mappings": (proc / "maps").read_text().count("\n")}


class Lab:
    """A daemon with long jobs and viewers, and a round of everything else."""

    def __init__(self, sandbox, seed):
        self.stage = Stage(sandbox, "v100:3,t4:1", moves="trusted", config=CONFIG)
        self.fs = fs = sandbox
        self.random = random.Random(seed)
        self.counts = collections.Counter()
        self.spin = fs.private / "examples" / "spin"
        self.traveller, self.puppet = self.stage.submit("-G", "v100:1", "--gpu-mem", "2G", **ALICE)
        self.long = [self.traveller, fs.submit(
            "-G", "v100:1", "--gpu-mem", "2G", "--no-move", self.spin, *LIGHT_LOAD, "--seconds",
            1e6, **BOB), fs.submit(
            "-G", 0, "--mem", "100M", "--wrap",
            "i=0; while sleep 0.5; do i=$((i + 1)); echo step $i/1000000; done", **ALICE)]
        self.top = Terminal(fs, "top", "--interval", TOP_INTERVAL_S)
        self.urls = [fs.popen(*command, stderr=subprocess.DEVNULL).stdout.readline().strip()
                     for command in (["web", "--port", 0], ["metrics", "--listen", "127.0.0.1:0"])]
        fs.popen("logs", "-f", self.long[-1], stdout=subprocess.DEVNULL)
        fs.popen("wait", *self.long)

    def user(self):
        return self.random.choice([ALICE, BOB])

    def submit(self, *args):
        return self.fs.submit(*args, **self.user())

    def look(self):
        """Does what open dashboards and a Prometheus would."""
        self.top.read()
        self.top.unread = b""
        web, metrics = map(urlsplit, self.urls)
        for site, path in ((web, ""), (web, "v1/overview"), (web, "v1/timeline"), (metrics, "")):
            link = http.client.HTTPConnection(site.netloc, timeout=TIMEOUT_S)
            link.request("GET", site.path + path)
            reply = link.getresponse()
            assert reply.read() and reply.status == 200, path
            link.close()

    def settle(self):
        def others():
            self.look()
            return [job for job in self.fs.get("jobs") if job["id"] not in self.long]
        deadline = time.monotonic() + 300
        while left := others():
            assert time.monotonic() < deadline, left
            for job in left[:3]:
                self.fs.api(f"jobs/{job['id']}/why")
            time.sleep(0.5)

    def warm_up(self, n_jobs):
        # In small arrays, since the heap that a large one left free would hide a leak.
        for _ in range(n_jobs // 40):
            self.fs.cli("wait", self.submit("--gpu-mem", "1G", "-a", "1-40%4", "true"))

    def start_batch_jobs(self):
        """Returns the state in which each must end."""
        name = f"name-{self.random.getrandbits(32)}"
        array = self.submit("-J", name, "--gpu-mem", "1G", "-a", "1-40%2", "echo", name)
        failing = self.submit("--gpu-mem", "1G", "--retries", 1, "--on-end", "true", "false")
        busy = ["-G", "t4:1", "--gpu-mem", "1G", self.spin, "--kernel-us", 5000, "--kernels", 40,
                "--progress"]
        return {
            array: "completed", failing: "failed",
            self.submit("-d", f"afterok:{array}", "--wrap", f": {name}"): "completed",
            self.submit("-d", f"afterok:{failing}", "true"): "cancelled",
            self.submit("-G", 0, "-t", "1s", "sleep", 600): "timeout",
            self.submit("-G", 0, "--wrap", "echo 1/2; sleep 1.5; kill -9 $$"): "failed",
            self.submit("--gpu-mem", "auto", self.spin, *LIGHT_LOAD, "--seconds", 1): "completed",
            self.fs.submit(*busy, **ALICE): "completed", self.fs.submit(*busy, **BOB): "completed",
            **{self.submit("-G", 0, "true"): "completed" for _ in range(10)}}

    def cancel_jobs(self):
        held = self.submit("--hold", "-a", "1-10", "true")
        running = self.submit("--gpu-mem", "1G", "sleep", 600)
        self.fs.cli("update", held, "--weight", 2)
        self.stage.until(running, lambda now: now["state"] == "running")
        self.fs.cli("cancel", held, running)
        return {held: "cancelled", running: "cancelled"}

    def interact(self):
        shell = Terminal(self.fs, "shell", "--gpu-mem", "1G", env={
            "SHELL": "/bin/sh", "PS1": "sh> ", "use": cuda_program("print(6 * 7)")[-1]})
        shell.expect("sh> ")
        shell.type(f"{sys.executable} -Sc \"$use\"; exit\r")
        shell.expect("42")
        assert shell.status() == 0
        shell.hang_up()
        assert self.fs.run("-G", 0, "echo", "hi", **self.user()).stdout == "hi\n"

    def move(self):
        """A move is refused where a waiting job has a claim, so those that are made are counted."""
        job = self.traveller
        gpu = self.stage.at_rest(job)["gpus"][0]
        for command in (["migrate", job, "--to", (gpu + 1) % 3], ["suspend", job], ["resume", job]):
            self.counts["moves"] += self.fs.cli(*command, status=None).returncode == 0
        self.stage.at_rest(job)
        assert self.puppet("is_intact()") is True

    def administer(self):
        for command in (["usage"], ["gpus"], ["ps", "--all"], ["show", self.traveller], ["reload"],
                        ["drain", 3], ["undrain", 3],
                        ["clean", "--all-users", "--older-than", "5m"]):
            self.fs.cli(*command)
        self.fs.cli("show", 10**9, status=1)
        self.fs.cli("submit", "-G", 99, "true", status=2)

    def play_round(self):
        self.move()
        expected = {**self.start_batch_jobs(), **self.cancel_jobs()}
        self.interact()
        self.settle()
        assert {job: self.stage.job(job)["state"] for job in expected} == expected
        self.administer()
        self.counts["rounds"] += 1

    def sample(self):
        """Returns the least of the readings over one of top's intervals.

        Viewers' connections come and go, and the daemon keeps a closed one for up to a second.
        """
        readings = collections.defaultdict(list)
        wait_until(lambda: len(self.fs.processes("fairslice-keeper")) == len(self.long))
        pids = self.fs.processes()
        for _ in range(10):
            for pid in pids:
                try:
                    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                    name = " ".join([Path(words[0]).name, words[1][:8]])
                    reading = measure(pid)
                except (OSError, KeyError, IndexError):
                    continue
                readings[name, pid].append(reading)
            time.sleep(TOP_INTERVAL_S / 10)
        return {process: {unit: min(each[unit] for each in seen) for unit in MAX_GROWTH}
                for process, seen in readings.items()}


def find_growth(samples):
    """Prints each process that lived throughout, early and late, and returns what has grown."""
    sixth = max(len(samples) // 6, 1)
    early, late = samples[sixth:2 * sixth], samples[-sixth:]
    grown = []
    for process in sorted(set.intersection(*map(set, early + late))):
        figures = []
        for unit, most in MAX_GROWTH.items():
            before, after = (statistics.median_low(sample[process][unit] for sample in part)
                             for part in (early, late))
            figures.append(f"{before:>5} to {after:>5} {unit}")
            if after - before > most:
                grown.append(f"{process[0]}: {before} to {after} {unit}")
        print(f"{process[0]:28}", *figures)
    return grown


@needs_root
@pytest.mark.timeout(0)
def test_memory_and_descriptors_stay_flat(sandbox, seed, scale):
    sandbox.copy_prefix()
    lab = Lab(sandbox, seed)
    lab.warm_up(int(N_WARM_UP_JOBS * min(scale, 1)))
    first_job, samples, began = lab.submit("-G", 0, "true"), [], time.monotonic()
    while (round_began := time.monotonic()) < began + LENGTH_S * scale or len(samples) < 3:
        lab.play_round()
        samples.append(lab.sample())
        print(f"{round_began - began:5.0f} s: the daemon has", measure(sandbox.daemon.pid),
              flush=True)
        time.sleep(max(round_began + ROUND_S - time.monotonic(), 0))

    n_jobs = lab.submit("-G", 0, "true") - first_job
    print(f"{n_jobs} jobs and {lab.counts['moves']} moves in {len(samples)} rounds")
    assert not find_growth(samples)
    assert lab.counts["moves"] >= len(samples)
    assert all(lab.stage.job(job)["state"] not in ENDED for job in lab.long)
    assert len(samples[-1]) <= len(samples[1]) + 2, "processes pile up"
