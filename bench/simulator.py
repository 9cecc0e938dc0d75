"""Runs `fairslice simulate` on the public traces, in the settings that the cases share."""

import functools
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, List, Sequence, Tuple

from figures import Figure
from loads import Window
from rig import Failure, Json, Rig, Unavailable

Setting = Tuple[str, ...]

# The split was made before any tuning.
TUNING = ("ed69ec", "0e4a51", "11cb48", "6214e9", "muri_trace1")
HELD_OUT = ("103959", "2869ce", "6c71a0", "b436b2", "muri_trace2")
GPUS_OF_EACH_TYPE = 12
MURI_GPUS = 64


def data(name: str) -> str:
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    path = Path(os.environ.get("FAIRSLICE_DATA") or beside_checkout) / name
    if not path.exists():
        raise Unavailable(f"needs the public data {name}; see docs/development.md")
    return str(path)


def mixed(count: int) -> Setting:
    return ("--gpus", f"v100={count},p100={count},k80={count}",
            "--speeds", data("gavel/simulation_throughputs.json"),
            "--profiles", data("profiles/memory_and_utilisation.csv"))


def philly(*names: str) -> Setting:
    """One tenant on its own cluster, or several on all of theirs together."""
    if names[0].startswith("muri"):
        return (data(f"philly/{names[0]}.csv"), "--gpus", str(MURI_GPUS))
    return (*(data(f"gavel/traces/philly-{name}.trace") for name in names), "--tenant-per-file",
            *mixed(GPUS_OF_EACH_TYPE * len(names)))


@dataclass(frozen=True)
class Simulator:
    program: Path

    @functools.lru_cache(maxsize=None)
    def run(self, setting: Setting, policy: str = "fairslice") -> Json:
        """Returns the result, with the `wall_s` and `peak_mb` of the whole command."""
        began_s = time.monotonic()
        with subprocess.Popen([str(self.program), "simulate", *setting, "--policy", policy,
                               "--json", "--quiet"], stdout=subprocess.PIPE, text=True) as child:
            assert child.stdout
            text = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            raise Failure(f"simulate {' '.join(setting)} ended with status {child.returncode}")
        return {**json.loads(text)[0], "wall_s": time.monotonic() - began_s,
                "peak_mb": usage.ru_maxrss * 1024 / 1e6}

    def run_all(self, runs: Sequence[Tuple[Setting, str]]) -> List[Json]:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(lambda run: self.run(*run), runs))


@dataclass(frozen=True)
class SimulatedCase:
    title: str
    measure: Callable[[Simulator], List[Figure]]

    def run(self, rig: Rig, window: Window) -> List[Figure]:
        return self.measure(Simulator(rig.program))


def throughput(result: Json) -> float:
    """Work, as seconds of each job's fastest type, for each second that a GPU was given out."""
    given_s = sum(kind["gpus"] * kind["utilisation"] for kind in result["by_type"])
    return float(result["work_gpu_s"] / (given_s * result["makespan_s"]))


def fall(ours: Json, theirs: Json, key: str = "mean_jct_s") -> float:
    return float(100 * (1 - ours[key] / theirs[key]))
