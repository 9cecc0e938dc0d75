"""A job with no daemon: the test works its page by hand, and tells its processes what to call."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

PRIVATE = Path(os.environ["FAIRSLICE_TEST_PREFIX"]) / "lib/fairslice"
PROGRAMS = Path(os.environ["FAIRSLICE_TEST_BUILD"]) / "tests/interpose"
TIMEOUT_S = 60


class Talker:
    """A program that answers each line with one."""

    def __init__(self, argv, env, read=str):
        self.process = subprocess.Popen([str(word) for word in argv], env=env, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.read = read

    def __call__(self, line):
        print(line, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"'{line}' ended the program with {self.process.wait()}"
        return self.read(answer.strip())

    def end(self):
        with self.process:
            self.process.kill()


class Job:
    """On a machine of four emulated GPUs. `page(COMMAND)` is as in page_holder.c."""

    programs = PROGRAMS

    def __init__(self, folder):
        self.path = folder / "page"
        self.talkers = []
        self.env = {"LD_LIBRARY_PATH": str(PRIVATE / "emulator"),
                    "FAIRSLICE_EMULATOR": str(folder / "gpus"), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        subprocess.run([PRIVATE / "emulator/setup", "v100:4", folder / "gpus"], check=True)
        self.cards = self.process()("nvml_cards()")

    def name_gpus(self, indices):
        return [word for index in indices for word in (str(index), self.cards[index]["uuid"])]

    def place(self, indices, mask="widen"):
        self.page = Talker([PROGRAMS / "page_holder", self.path, mask, *self.name_gpus(indices)],
                           {})
        self.talkers.append(self.page)
        self.hold_offset = int(self.page("hold-offset"))
        self.env.update(LD_PRELOAD=str(PRIVATE / "libfairslice-interpose.so"),
                        FAIRSLICE_PAGE=str(self.path),
                        CUDA_VISIBLE_DEVICES=",".join(map(str, indices)))

    def process(self, **env):
        """Starts job_process.py."""
        self.talkers.append(Talker([sys.executable, "-S", Path(__file__).parent / "job_process.py"],
                                   {**self.env, **env}, json.loads))
        return self.talkers[-1]

    def hazards(self):
        return self.page("hazards").split(";")[:-1]

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def wait_until_held(self, process, threads):
        """Waits until each thread has been seen asleep on the page's hold, and none returned."""
        folder = Path(f"/proc/{process.process.pid}")
        unseen = set(threads)

        def all_seen():
            assert process("returned") == {}
            holds = [hex(int(line.split("-")[0], 16) + self.hold_offset)
                     for line in (folder / "maps").read_text().splitlines()
                     if line.endswith(str(self.path))]
            unseen.difference_update([
                thread for thread in unseen
                if holds and (folder / f"task/{thread}/syscall").read_text().split()[1:2] == holds])
            return not unseen

        self.wait_until(all_seen)


@pytest.fixture
def job(tmp_path):
    made = Job(tmp_path)
    yield made
    for talker in made.talkers:
        talker.end()
