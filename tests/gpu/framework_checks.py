"""The checks on Python programs: equal results, memory caps, and PyTorch's shares and overhead."""

import sys
import tempfile
import time
from dataclasses import dataclass, field
from typing import Dict, List, Optional, Sequence

from cases import percent_of, share_figure
from check import MIB, PROGRAMS, Check, Findings, ask_nvml, expect_no_escape, start_rival
from figures import Figure
from loads import Window, start_together
from rig import Process, Rig, wait_until

LARGEST_CAP_MIB = 6144
# Memory that no call shows, such as a context's, is only estimated between two readings of NVML.
NVML_TOLERANCE_MIB = 256
# The daemon must have looked at the job at least once more while it holds its memory.
SETTLING_S = 2.5
PROGRAM_TIMEOUT_S = 120

COMMON_VARIABLES = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def cap_mib(rig: Rig) -> int:
    card_mib: int = rig.gpus_in_use[0]["mem_total_bytes"] // MIB
    return min(LARGEST_CAP_MIB, card_mib // 2 // 256 * 256)


def job_options(rig: Rig) -> List[str]:
    return ["--gpus", str(len(rig.gpus_in_use)), "--gpu-mem", f"{cap_mib(rig)}M"]


@dataclass(frozen=True)
class Program:
    """A program that follows programs/protocol.py."""

    arguments: Sequence[str]  # of the interpreter
    fills_memory: bool = False
    variables: Dict[str, str] = field(default_factory=dict)

    def start(self, rig: Rig, bare: bool, cache: str, *more: str) -> Process:
        variables = {**COMMON_VARIABLES, **self.variables}
        for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR"):
            variables[name] = f"{cache}/{'bare' if bare else 'job'}/{name}"
        if bare:
            # Or JAX would take three quarters of the card, and leave none for the job.
            variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        return rig.start([sys.executable, *self.arguments, *more],
                         None if bare else job_options(rig), variables)

    def check(self, rig: Rig, window: Window, findings: Findings) -> None:
        with tempfile.TemporaryDirectory() as cache:
            checksum = self.check_results(rig, cache, findings)
            if self.fills_memory:
                self.check_cap(rig, cache, checksum, findings)

    def check_results(self, rig: Rig, cache: str, findings: Findings) -> str:
        rival = start_rival(rig, len(rig.gpus_in_use))
        processes = self.start(rig, True, cache), self.start(rig, False, cache)
        bare, shared = (process.report(PROGRAM_TIMEOUT_S) for process in processes)
        rival.require_running()
        rig.call("cancel", str(rig.record(rival)["id"]))

        findings.facts.append(bare["version"])
        findings.expect(shared["checksum"] == bare["checksum"],
                        f"checksum {bare['checksum']} without fairslice, {shared['checksum']} "
                        "beside a rival")
        expect_no_escape(rig, processes[1], findings)
        return str(bare["checksum"])

    def check_cap(self, rig: Rig, cache: str, checksum: str, findings: Findings) -> None:
        hold = rig.folder / f"{rig.new_name()}-hold"
        idle_bytes = ask_nvml(rig)["used_bytes"]
        job = self.start(rig, False, cache, "--hold", str(hold))

        def is_holding() -> bool:
            job.require_running()
            return hold.exists()

        wait_until(is_holding, "the program to fill its memory", PROGRAM_TIMEOUT_S)
        time.sleep(SETTLING_S)
        nvml_mib = (ask_nvml(rig)["used_bytes"] - idle_bytes) // MIB
        daemon_mib = rig.record(job)["gpu_mem_used_bytes"] // MIB
        expect_no_escape(rig, job, findings)
        hold.unlink()
        result = job.report(PROGRAM_TIMEOUT_S)

        cap, shown, filled = cap_mib(rig), result["card_bytes"] / MIB, result["filled_bytes"] // MIB
        findings.expect(shown == cap, f"under a cap of {cap} MiB the card shows {shown:g} MiB")
        findings.expect("refusal" in result and cap / 2 <= filled <= cap,
                        f"it got {filled} MiB, and then {result.get('refusal', 'no refusal')}")
        own_mib = result["used_bytes"] // MIB
        findings.expect(max(nvml_mib - cap, abs(nvml_mib - own_mib), abs(nvml_mib - daemon_mib))
                        <= NVML_TOLERANCE_MIB,
                        f"it then held {nvml_mib} MiB by NVML, {own_mib} MiB by the interposer and "
                        f"{daemon_mib} MiB by fairslice show")
        findings.expect(result["checksum"] == result["checksum_after"] == checksum,
                        f"checksum {result['checksum']} alone, {result['checksum_after']} after "
                        "the refusal")


def torch_steps(rig: Rig, window: Window, size: int, products: int,
                weights: Sequence[Optional[int]]) -> List[float]:
    """Runs a load for each weight (None: without fairslice), and returns their steps a second."""
    start_file = rig.folder / f"{rig.new_name()}-start"
    command = [sys.executable, str(PROGRAMS / "torch_load.py"), "--size", str(size),
               "--products", str(products), *window.arguments(start_file)]
    processes = [rig.start(command, ["--gpu-mem=2G", f"--weight={weight}"] if weight else None)
                 for weight in weights]
    start_together(start_file, processes, len(processes))
    return [process.report()["window_steps"] / window.seconds for process in processes]


def check_torch_shares(rig: Rig, window: Window, findings: Findings) -> None:
    findings.figures.append(share_figure([7, 3], torch_steps(rig, window, 2048, 4, [7, 3]),
                                         torch_steps(rig, window, 2048, 4, [None, None])))


def check_torch_overhead(rig: Rig, window: Window, findings: Findings) -> None:
    job, bare = (torch_steps(rig, window, 2048, 4, [weight]) for weight in (1, None))
    findings.figures.append(Figure("Steps a second, large products", "", job, bare,
                                   "at most 1% slower", percent_of(job, bare[0])[0] >= 99))
    # This is bound by Python, whose speed varies by more than 1% from one process to the next.
    job, bare = (torch_steps(rig, window, 32, 100, [weight]) for weight in (1, None))
    findings.figures.append(Figure("Steps a second, tiny products", "", job, bare))


def script(name: str, *arguments: str) -> List[str]:
    return [str(PROGRAMS / name), *arguments]


def torch(mode: str, title: str, allocator: Optional[str] = None) -> Check:
    # The variable was renamed, and each release reads at least one of the names.
    names = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
    program = Program(script("with_torch.py", mode), fills_memory=allocator is not None,
                      variables=dict.fromkeys(names, allocator) if allocator else {})
    return Check(f"torch-{mode}", title, program.check, timeout_s=100, modules=["torch", "numpy"],
                 needs_compiler=mode == "compile")


def torchrun(name: str, title: str, backend: str, n_ranks: int, n_gpus: int) -> Check:
    program = Program(["-m", "torch.distributed.run", "--nproc-per-node", str(n_ranks),
                       "--master-addr", "127.0.0.1", *script("with_torch.py", backend)])
    return Check(name, title, program.check, timeout_s=70, n_gpus=n_gpus,
                 modules=["torch", "numpy"])


CHECKS = [
    Check("ctypes", "The driver API from Python", Program(script("with_ctypes.py"), True).check),
    torch("eager", "PyTorch, default allocator", "backend:native"),
    torch("expandable", "PyTorch, expandable segments", "expandable_segments:True"),
    torch("async", "PyTorch, cudaMallocAsync", "backend:cudaMallocAsync"),
    torch("graphs", "PyTorch, CUDA graphs"),
    Check("torch-shares", "PyTorch, weights 7:3", check_torch_shares, 70, modules=["torch"]),
    torch("loader", "PyTorch, forked data loaders"),
    torchrun("torchrun", "torchrun, two ranks on one GPU", "gloo", n_ranks=2, n_gpus=1),
    torchrun("torchrun-nccl", "torchrun, one rank with NCCL", "nccl", n_ranks=1, n_gpus=1),
    torchrun("torchrun-2-gpus", "torchrun, NCCL over two GPUs", "nccl", n_ranks=2, n_gpus=2),
    Check("triton", "Triton", Program(script("with_triton.py")).check, 70,
          modules=["triton", "torch", "numpy"], needs_compiler=True),
    Check("jax", "JAX", Program(script("with_jax.py"), True).check, 90, modules=["jax"]),
    Check("cupy", "CuPy", Program(script("with_cupy.py"), True).check, 70, modules=["cupy"]),
    torch("compile", "torch.compile"),
    Check("torch-overhead", "PyTorch, alone", check_torch_overhead, 90, modules=["torch"]),
]
