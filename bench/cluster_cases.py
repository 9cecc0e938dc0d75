"""The benchmark's cases for the Slurm controller and the Kubernetes extender."""

import contextlib
import json
import os
import random
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Dict, List, Sequence

from figures import Figure
from kubernetes_rig import PACKAGES, Kubernetes, pod
from loads import Window
from rig import Process, Rig, Unavailable, wait_until
from servers import Servers

TYPES = ("a100", "v100", "p100", "k80")
N_NODES, N_JOBS, N_TENANTS, GPUS_PER_NODE = 1000, 10000, 200, 4
ROUND_S = 300
N_PODS, N_TRIALS = 200, 3
# Stands in for sinfo and squeue: it prints the rows of its own .json in the format asked for.
STAND_IN = """import json, os, sys
asked = os.environ.get("SQUEUE_FORMAT2") or sys.argv[-1].partition("=")[2]
fields = [field.split(":0") for field in asked.split(",")]
for row in json.load(open(sys.argv[0] + ".json")):
    print("".join(row.get(name, "") + mark for name, mark in fields))
"""


@dataclass(frozen=True)
class ClusterCase:
    title: str
    measure: Callable[[Path], List[Figure]]

    def run(self, rig: Rig, window: Window) -> List[Figure]:
        return self.measure(rig.prefix)


def draw_queue(dice: random.Random) -> List[Dict[str, str]]:
    """Jobs of one GPU fill the cluster, and the rest wait. All have opted in."""
    return [{"JobArrayID": str(i + 1), "UserName": f"user{dice.randrange(N_TENANTS)}",
             "Requeue": "1",
             "Comment": "fairslice:restartable", "NumNodes": "1", "Name": f"model{i % 2}",
             **({"StateCompact": "R", "tres-per-node": "gres:gpu:1", "NodeList": f"n{i % N_NODES}"}
                if i < N_NODES * GPUS_PER_NODE else
                {"StateCompact": "PD", "tres-per-node": f"gres:gpu:{dice.choice([1, 1, 2, 4])}"})}
            for i in range(N_JOBS)]


def slurm_round(prefix: Path) -> List[Figure]:
    dice = random.Random(1)
    nodes = [{"NodeList": f"n{i}", "StateCompact": "alloc", "Features": TYPES[i % len(TYPES)],
              "Gres": f"gpu:{TYPES[i % len(TYPES)]}:{GPUS_PER_NODE}"} for i in range(N_NODES)]
    with contextlib.closing(Servers(prefix)) as servers:
        for name, rows in (("sinfo", nodes), ("squeue", draw_queue(dice))):
            path = servers.prefix / "bin" / name
            path.write_text(f"#!{sys.executable} -S\n{STAND_IN}")
            path.chmod(0o755)
            path.with_suffix(".json").write_text(json.dumps(rows))
        (servers.folder / "tenants.csv").write_text(f"tenant,{','.join(TYPES)}\n" + "".join(
            f"user{i},{dice.uniform(4, 12)},{dice.uniform(2, 6)},{dice.uniform(1, 3)},1\n"
            for i in range(N_TENANTS)))
        began_s = time.monotonic()
        servers.run("fairslice", "slurm", "--dry-run", "--state-dir=.", "--tenants=tenants.csv")
        part = 100 * (time.monotonic() - began_s) / ROUND_S
    return [Figure("From cold, with stand-ins for Slurm's commands", "% of five minutes", [part],
                   [], "under 1", part < 1, digits=2)]


def time_to_bind(cluster: Kubernetes, notes: Dict[str, str], count: int,
                 held: Sequence[Process] = ()) -> float:
    """If schedulers are `held`, they and the clock stand still until all the pods exist."""
    began_s = time.monotonic()
    try:
        for scheduler in held:
            scheduler.popen.send_signal(signal.SIGSTOP)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda i: cluster.api("POST", "namespaces/default/pods",
                                                pod(f"p{i}", notes)), range(count)))
    finally:
        for scheduler in held:
            began_s = time.monotonic()
            scheduler.popen.send_signal(signal.SIGCONT)
    waiting = "namespaces/default/pods?fieldSelector=spec.nodeName%3D&limit=1"
    wait_until(lambda: not cluster.api("GET", waiting)["items"], "the pods to be bound")
    took_s = time.monotonic() - began_s
    cluster.clear("default")
    # The scheduler's allowance of requests fills up again.
    time.sleep(3)
    return took_s


def extender(prefix: Path) -> List[Figure]:
    tools = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fairslice/kubernetes")
    if not shutil.which("kube-apiserver", path=tools / "bin"):
        raise Unavailable(f"needs {' '.join(PACKAGES)}, which './dev test cluster' fetches")
    with contextlib.closing(Kubernetes(prefix, tools)) as cluster:
        cluster.start_api_server()
        cluster.install()
        cluster.start_controller()
        schedulers = [cluster.start_scheduler(is_stock) for is_stock in (True, False)]
        for node in ("n1", "n2"):
            cluster.add_node(node, "a100:4")
        sides: List[Dict[str, str]] = [{"fairslice/gpu-mem": "1G"}, {}]
        for notes in sides:
            time_to_bind(cluster, notes, 1)
        times_s = [[time_to_bind(cluster, notes, N_PODS, schedulers if is_held else [])
                    for is_held in (True, False) for notes in sides] for _ in range(N_TRIALS)]
    ours, stock, ours_whole, stock_whole = (median(side) for side in zip(*times_s))
    return [Figure("Binding them, beside the stock scheduler", "s", [ours], [stock],
                   "under 20% more", ours < 1.2 * stock, digits=2),
            Figure("Creating them too, which calls the webhook", "s", [ours_whole], [stock_whole],
                   digits=2)]


CLUSTER_CASES = {
    "slurm": ClusterCase("A round over 1,000 nodes, 10,000 jobs and 200 tenants", slurm_round),
    "extender": ClusterCase(f"{N_PODS} pods at once", extender),
}
