"""Records a state folder with something of every kind in it, and what the daemon shows of it.

Run as root, for each release that changes a stored format: released_state.py PREFIX stores/VERSION
"""

import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from harness import ALICE, BOB, Sandbox, wait_until

GPUS = "k80:1,v100:2,move-cost=0"
CONFIG = "keep_jobs = forever\nmoves = earned\nsample = 1.5s\nturn = 1s\nround = 2s\n"
FILES = ("drained.json", "reservations.json")
# These depend on when, or of which process, one asks.
FLEETING = {"reason", "until", "recent_gpu_s", "predicted_start_s", "stdout_path", "stderr_path"}


def fill(fs):
    spin = [fs.private / "examples" / "spin", "--kernel-us", 40000, "--speed", "v100=3"]
    moved = fs.submit("--restartable", "--weight", 3, "-J", "moved", *spin, **ALICE)
    fs.wait_for(moved, lambda now: now["speeds"] and not now["move"])
    fs.cli("suspend", moved)
    fs.cli("resume", moved)
    fs.wait(fs.submit("--gpu-mem", "auto", "-J", "learnt", *spin, "--kernels", 100, **BOB))
    wait_until(lambda: fs.get("usage")["shares"]["rows"])
    fs.cli("cancel", moved)
    fs.wait(moved)
    failed = fs.submit("-G", 0, "--retries", 1, "-J", b"caf\xe9", "--wrap", "exit 3", **BOB)
    fs.wait(failed)

    held = fs.submit("-H", "-G", "k80:1", "--gpu-mem", "25%", "--gpu-limit", 50, "-t", 90, "-c", 1,
                     "--mem", "1G", "--priority", 5, "--signal", "USR1@30", "-D", "/", "--on-end",
                     "echo ended", "--wrap", 'echo "$(id -G) $WORD"', env={"WORD": "kept"}, **ALICE)
    script = fs.work / "sweep.sh"
    script.write_text("#!/bin/sh\n#SBATCH -a 1-3:2%1\necho task $SLURM_ARRAY_TASK_ID\n")
    fs.submit("-d", f"afterok:{held},afternotok:{failed}", "-D", "/", script, **ALICE)
    fs.cli("drain", "-r", "a fan rattles", 1)
    fs.cli("reserve", "-u", BOB["user"], "--on", 2, "--for", "3650d")


def lasting(value):
    if isinstance(value, dict):
        return {key: lasting(part) for key, part in value.items() if key not in FLEETING}
    return [lasting(part) for part in value] if isinstance(value, list) else value


def views(fs):
    paths = [f"jobs/{job['id']}" for job in fs.ps("--all")]
    return {path: fs.get(path) for path in [*paths, "usage", "reservations"]}


def translate(text, pairs):
    for old, new in pairs:
        text = text.replace(str(old), str(new))
    return text


def uuids(fs):
    """Emulated GPUs differ with each state folder, so the record has stand-ins for them."""
    return [(gpu["uuid"], f"GPU-number-{gpu['index']}") for gpu in fs.gpus()]


def restore(fs, folder):
    pairs = [pair[::-1] for pair in uuids(fs.start_daemon(GPUS, CONFIG))]
    fs.stop_daemon()
    for path in fs.state.glob("jobs.db*"):
        path.unlink()
    with contextlib.closing(sqlite3.connect(fs.state / "jobs.db")) as store:
        store.executescript(translate((folder / "jobs.sql").read_text(), pairs))
    for name in FILES:
        (fs.state / name).write_text(translate((folder / name).read_text(), pairs))
    fs.resume_daemon()


def save(fs, folder):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    pairs = [*uuids(fs), (boot_id, "an-earlier-boot"), (fs.prefix, "/usr"), (fs.root, "/srv")]
    fs.stop_daemon()
    with contextlib.closing(sqlite3.connect(fs.state / "jobs.db")) as store:
        version, = store.execute("PRAGMA user_version").fetchone()
        dump = "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};\n"])
    (folder / "jobs.sql").write_text(translate(dump, pairs))
    for name in FILES:
        (folder / name).write_text(translate((fs.state / name).read_text(), pairs))


def main(prefix, folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as root, \
            contextlib.closing(Sandbox(prefix, Path(root))) as fs:
        fill(fs.start_daemon(GPUS, CONFIG))
        save(fs, folder)
        shutil.rmtree(fs.state)
        restore(fs, folder)
        lines = [f"{json.dumps(path)}: {json.dumps(lasting(view))}"
                 for path, view in views(fs).items()]
        (folder / "shown.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
