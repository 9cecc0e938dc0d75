"""What the interposer adds to one launch, counted by callgrind on the launching thread.

Two runs differ only in their number of launches, so start-up cancels out. Added is whatever runs
inside the interposer, and inside whatever it calls, except for the driver's launch itself.
"""

import shutil
from collections import Counter
from pathlib import Path
from typing import Dict, List

from figures import Figure
from loads import Load, Window, synchronising
from rig import Failure, Rig, Unavailable

INTERPOSER = "libfairslice-interpose.so"
DRIVER_LAUNCH = "cuLaunchKernel"
FEW_LAUNCHES = 1000
# Long enough that the GPU stays busy even though valgrind slows the launches down.
KERNEL_US = 200
# A launch that does something once in a hundred times is not the usual launch.
RARE = 0.01

# callgrind's events. Ge counts atomic instructions, without which no lock can be taken.
INSTRUCTIONS, ATOMICS, SYSTEM_CALLS = "Ir", "Ge", "sysCount"


def read_profile(path: Path) -> "Counter[str]":
    """Returns the part of a thread's costs that the interposer added."""
    added: "Counter[str]" = Counter()
    events: List[str] = []
    names = {"ob": "", "cob": "", "cfn": "", "calls": ""}
    for line in path.read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if line.startswith("events:"):
            events = line.split()[1:]
        elif key in names:
            names[key] = value
        elif line[:1].isdigit():
            costs = dict(zip(events, map(int, line.split()[1:])))
            is_ours = names["ob"].endswith(INTERPOSER)
            if names["calls"]:
                # The line after "calls=" is the callee's inclusive cost. "cob" is given only for
                # a callee in another object, and is good for one call.
                if is_ours and names["cob"] and not names["cfn"].startswith(DRIVER_LAUNCH):
                    added.update(costs)
                names["calls"] = names["cob"] = ""
            elif is_ours:
                added.update(costs)
    return added


def profile(rig: Rig, n_launches: int, bare: bool) -> "Counter[str]":
    path = rig.folder / f"{rig.new_name()}-profile"
    load = Load([*synchronising(KERNEL_US, batch=n_launches), "--kernels", str(n_launches)])
    command = ["valgrind", "--tool=callgrind", "--separate-threads=yes", "--collect-bus=yes",
               "--collect-systime=yes", "--compress-strings=no", "--compress-pos=no",
               "--fair-sched=yes", f"--callgrind-out-file={path}", *load.command(rig)]
    rig.start(command, None if bare else load.options()).finish(300)
    return read_profile(Path(f"{path}-01"))


def per_launch(rig: Rig, n_launches: int, bare: bool) -> Dict[str, float]:
    few, many = profile(rig, FEW_LAUNCHES, bare), profile(rig, FEW_LAUNCHES + n_launches, bare)
    return {event: (many[event] - few[event]) / n_launches
            for event in (INSTRUCTIONS, ATOMICS, SYSTEM_CALLS)}


def launch_cost(rig: Rig, window: Window) -> List[Figure]:
    if shutil.which("valgrind") is None:
        raise Unavailable("needs valgrind")
    n_launches = max(FEW_LAUNCHES, int(window.seconds * 1e6 / KERNEL_US))
    added = per_launch(rig, n_launches, bare=False)
    bare_added = per_launch(rig, n_launches, bare=True)
    if added[INSTRUCTIONS] < 1:
        raise Failure(f"the launches did not pass through {INTERPOSER}")

    def added_figure(what: str, event: str, target: str, most: float, digits: int) -> Figure:
        return Figure(f"{what} added to a launch", "", [added[event]], [bare_added[event]],
                      target, added[event] <= most, digits)

    return [
        added_figure("Instructions", INSTRUCTIONS, "at most 50", 50, 1),
        added_figure("Locks and atomic instructions", ATOMICS, f"at most {RARE}", RARE, 3),
        added_figure("System calls", SYSTEM_CALLS, f"at most {RARE}", RARE, 3),
    ]
