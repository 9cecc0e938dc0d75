"""Suspending, resuming and migrating running programs, through the commands that users have."""

import sys
import time
from functools import partial
from typing import Callable, Optional

from check import MIB, Check, Findings, ask_nvml
from framework_checks import COMMON_VARIABLES, NVML_TOLERANCE_MIB, PROGRAM_TIMEOUT_S, script
from loads import Window
from rig import Failure, Json, Process, Rig, Unavailable, wait_until

JOB_OPTIONS = ["--gpu-mem", "4G"]
FIRST_TO_SUSPEND, FIRST_TO_MIGRATE = 570, 580

# Does something to a running job. Given the GPUs' memory in use beforehand, in MiB by index.
Move = Callable[[Rig, Process, "dict[int, int]", Findings], None]


def used_mib(rig: Rig) -> "dict[int, int]":
    return {gpu["index"]: ask_nvml(rig, gpu)["used_bytes"] // MIB for gpu in rig.gpus_in_use}


def held_mib(rig: Rig, idle_mib: "dict[int, int]", index: int) -> int:
    return used_mib(rig)[index] - idle_mib[index]


def timed_call(rig: Rig, *arguments: str) -> str:
    started_s = time.monotonic()
    rig.call(*arguments)
    return f"{arguments[0]} took {time.monotonic() - started_s:.1f} s"


def suspend_and_resume(rig: Rig, job: Process, idle_mib: "dict[int, int]",
                       findings: Findings) -> None:
    record = rig.record(job)
    job_id, index = str(record["id"]), record["gpus"][0]
    before = held_mib(rig, idle_mib, index)
    findings.facts.append(timed_call(rig, "suspend", job_id))
    state, during = rig.record(job)["state"], held_mib(rig, idle_mib, index)
    findings.expect(state == "suspended" and during < min(NVML_TOLERANCE_MIB, before / 2),
                    f"by NVML it held {before} MiB, and {during} MiB while {state}")
    findings.facts.append(timed_call(rig, "resume", job_id))


def migrate(rig: Rig, job: Process, idle_mib: "dict[int, int]", findings: Findings) -> None:
    record = rig.record(job)
    source = record["gpus"][0]
    target = next(index for index in idle_mib if index != source)
    findings.facts.append(timed_call(rig, "migrate", str(record["id"]), "--to", str(target)))
    held = {index: mib - idle_mib[index] for index, mib in used_mib(rig).items()}
    findings.expect(held[source] < min(NVML_TOLERANCE_MIB, held[target] / 2),
                    f"by NVML it then held {held[source]} MiB on its old GPU, and {held[target]} "
                    "MiB on its new one")
    findings.expect(rig.record(job)["gpus"] == [target], f"it is recorded on GPU {target}")


def require_support(rig: Rig, move: Move) -> None:
    first = FIRST_TO_MIGRATE if move is migrate else FIRST_TO_SUSPEND
    version = ask_nvml(rig)["driver"]
    if int(version.split(".")[0]) < first:
        raise Unavailable(f"needs driver {first}, and this is {version}")
    if len({gpu["type"] for gpu in rig.gpus_in_use}) > 1:
        raise Unavailable("needs two GPUs of one type")


def check_trainer(move: Move, rig: Rig, window: Window, findings: Findings) -> None:
    require_support(rig, move)
    command = [str(rig.examples / "train"), "--steps", "500", "--hold-mib", "1024"]
    bare = rig.start(command, None).finish().split()[-1]
    idle_mib = used_mib(rig)
    job = rig.start([*command, "--pause-us", "8000"], JOB_OPTIONS)

    def has_begun() -> bool:
        job.require_running()
        return "loss" in job.output()

    wait_until(has_begun, "the trainer to begin")
    move(rig, job, idle_mib, findings)
    moved = job.finish().split()[-1]
    findings.expect(moved == bare, f"checksum {bare} without fairslice, {moved} after the move")


def check_program(move: Move, program: "list[str]", rig: Rig, window: Window,
                  findings: Findings) -> None:
    """The program computes the same thing again and again, and is moved in the midst of that."""
    require_support(rig, move)
    marker, idle_mib = rig.folder / f"{rig.new_name()}-repeat", used_mib(rig)
    # Unless it is asked to, the interposer does not show the CUDA runtime a widened mask.
    widening = {"FAIRSLICE_WIDEN": "1"} if move is migrate else {}
    job = rig.start([sys.executable, *program, "--repeat", str(marker)], JOB_OPTIONS,
                    {**COMMON_VARIABLES, **widening})
    refusal: Optional[Failure] = None

    def is_repeating() -> bool:
        job.require_running()
        return marker.exists()

    wait_until(is_repeating, "the program's first result", PROGRAM_TIMEOUT_S)
    try:
        move(rig, job, idle_mib, findings)
    except Failure as failure:
        # Where the probe has found that forked children keep the memory, refusing is right.
        if program[-1] != "loader" or "fork" not in str(failure):
            raise
        refusal = failure
    marker.unlink()
    result: Json = job.report(PROGRAM_TIMEOUT_S)
    findings.facts.append(result["version"])
    findings.expect(result["checksums_after"] == [result["checksum"]],
                    f"checksum {result['checksum']} before, and "
                    f"{' and '.join(result['checksums_after'])} during and after")
    if refusal and not findings.wrong:
        raise Unavailable(f"the job was left unharmed: {refusal}")


def checks_of(verb: str, move: Move, n_gpus: int) -> "list[Check]":
    def torch(name: str, title: str, mode: str) -> Check:
        return Check(name, title, partial(check_program, move, script("with_torch.py", mode)), 90,
                     n_gpus, modules=["torch", "numpy"])

    return [
        Check(verb, f"The example trainer: {verb}", partial(check_trainer, move), 60, n_gpus),
        Check(f"ctypes-{verb}", f"The driver API from Python: {verb}",
              partial(check_program, move, script("with_ctypes.py")), 60, n_gpus),
        torch(f"torch-{verb}", f"PyTorch: {verb}", "eager"),
        torch(f"loader-{verb}", f"PyTorch, forked data loaders: {verb}", "loader"),
    ]


CHECKS = [*checks_of("suspend", suspend_and_resume, 1), *checks_of("migrate", migrate, 2)]
