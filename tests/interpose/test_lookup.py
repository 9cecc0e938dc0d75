"""Names resolve as they do without the interposer, and what allocates or launches is wrapped.

These tests use NVIDIA's real driver and runtime, which answer lookups without a GPU.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

PREFIX = Path(os.environ["FAIRSLICE_TEST_PREFIX"])
PROGRAMS = Path(os.environ["FAIRSLICE_TEST_BUILD"]) / "tests/interpose"
INTERPOSER = PREFIX / "lib/fairslice/libfairslice-interpose.so"
EMULATOR = PREFIX / "lib/fairslice/emulator"

# Written from the driver's documentation, not from the interposer's own list.
TAKES_MEMORY_OR_TIME = re.compile(
    r"cu(Launch(?!HostFunc)|GraphLaunch|GraphUpload|GraphInstantiate|MemAlloc(?!Host)|MemCreate"
    r"|Array(3D)?Create|MipmappedArrayCreate|(Green)?CtxCreate|DevicePrimaryCtxRetain"
    r"|ModuleLoad|LibraryLoad|MemGetInfo|DeviceTotalMem|Stream(Begin|End)Capture|GetProcAddress)")


def output_of(argv, preload=(), stdin="", **env):
    done = subprocess.run(
        argv, input=stdin, capture_output=True, text=True, timeout=100,
        env={"PATH": os.environ["PATH"], "LD_PRELOAD": " ".join(map(str, preload)),
             **{name: str(value) for name, value in env.items()}})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def exports(library):
    lines = output_of(["nm", "-D", "--defined-only", library])
    return {line.split()[-1] for line in lines}


def wrapped_symbols(bare, interposed):
    """Checks that the runs differ only in whose function was given, and returns the wrapped."""
    wrapped = set()
    assert len(bare) == len(interposed) > 0
    for before, after in zip(bare, interposed):
        if before != after:
            lookup, _, symbol = before.rsplit(" ", 2)
            assert after == f"{lookup} {INTERPOSER.name} {symbol}"
            wrapped.add(symbol)
    return wrapped


def assert_all_wrapped(interposed):
    answers = [line.split()[-2:] for line in interposed]
    files = {file for file, symbol in answers if TAKES_MEMORY_OR_TIME.match(symbol)}
    assert files == {INTERPOSER.name}


@pytest.fixture(params=["cuda12", "cuda13"])
def nvidia(request, conda_env):
    return conda_env(request.param)


@pytest.mark.parametrize("init", [[], ["init"]], ids=["before_init", "after_init"])
def test_every_symbol_of_the_real_driver_resolves_as_without_us(nvidia, init):
    driver = nvidia / "cuda-compat/libcuda.so.1"
    names = "".join(f"{name}\n" for name in sorted(exports(driver)) + ["", "cuNoSuchThing"])
    argv = [PROGRAMS / "resolve", driver, *init]

    interposed = output_of(argv, [INTERPOSER], names)

    wrapped = wrapped_symbols(output_of(argv, [], names), interposed)
    assert wrapped == {name for name in exports(driver) if re.match(r"cu[A-Z]", name)}
    assert {"cuLaunchKernel_ptsz", "cuMemAlloc_v2", "cuGetProcAddress"} <= wrapped
    assert_all_wrapped(interposed)


def test_every_form_of_a_wrapped_function_is_wrapped(nvidia):
    symbols = "\n".join(output_of(["nm", INTERPOSER]))
    ours = set(re.findall(r"wrapped_(cu\w+)$", symbols, re.M))
    theirs = exports(nvidia / "cuda-compat/libcuda.so.1")
    assert {name for name in theirs if TAKES_MEMORY_OR_TIME.match(name)} <= ours
    assert {name for name in theirs if name.split("_")[0] in ours} <= ours


def test_every_nvml_function_that_takes_a_device_is_exported(conda_env):
    header = next(conda_env("cuda13").glob("targets/*/include/nvml.h")).read_text()
    theirs = set(re.findall(r"DECLDIR (\w+)\((?:const )?nvmlDevice_t ", header))
    assert len(theirs) > 200 and theirs <= exports(INTERPOSER)


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_real_runtime_gets_the_wrappers(nvidia, linking, tmp_path):
    libraries = nvidia / "targets/x86_64-linux/lib"
    runtime = libraries / ("libcudart.so" if linking == "shared" else "libcudart_static.a")
    client = tmp_path / "client"
    output_of(["cc", PROGRAMS / "libruntime_client.a", runtime, "-o", client, "-ldl", "-lrt",
               "-lpthread", f"-Wl,-rpath,{libraries}", "-Wl,--allow-shlib-undefined"])
    spy, driver_folder = PROGRAMS / "libspy.so", nvidia / "cuda-compat"

    bare = output_of([client], [spy], LD_LIBRARY_PATH=driver_folder)
    interposed = output_of([client], [spy, INTERPOSER], LD_LIBRARY_PATH=driver_folder)

    assert len(bare) > 400 and bare[-1].startswith("result ")
    assert {"cuInit", "cuLaunchKernel", "cuLaunchKernelEx_ptsz", "cuGraphLaunch", "cuMemAlloc_v2",
            "cuMemAllocAsync_ptsz"} <= wrapped_symbols(bare, interposed)
    assert_all_wrapped(interposed[:-1])


SCOPES = {
    "no_driver": ([], "libscope.so", False),
    "driver_out_of_sight": (["local", "libcuda.so.1", "local", "libnvidia-ml.so.1"],
                            "libscope.so", False),
    "driver_global": (["global", "libcuda.so.1", "global", "libnvidia-ml.so.1"],
                      "libscope.so", True),
    "driver_needed_by_the_library": ([], "libscope_with_driver.so", True),
}


@pytest.mark.parametrize("scope", ["local", "global"])
@pytest.mark.parametrize("case", SCOPES)
def test_default_and_next_answer_as_without_us(case, scope):
    loaded, library, sees_driver = SCOPES[case]
    argv = [PROGRAMS / "scope_client", *loaded, scope, PROGRAMS / library]

    bare = output_of(argv, LD_LIBRARY_PATH=EMULATOR)
    wrapped = wrapped_symbols(bare, output_of(argv, [INTERPOSER], LD_LIBRARY_PATH=EMULATOR))

    assert f"default:cudnnCreate error=0 {library} cudnnCreate" in bare
    assert ("cuMemAlloc_v2" in wrapped) == sees_driver


def test_works_from_any_folder_and_with_the_driver_under_any_name(tmp_path):
    moved = shutil.copy(INTERPOSER, tmp_path)
    driver = shutil.copy(EMULATOR / "libcuda.so.1", tmp_path / "libcuda.so")
    assert_all_wrapped(output_of([PROGRAMS / "resolve", driver], [moved], "cuLaunchKernel\n"))


def test_program_built_with_address_sanitizer_starts():
    argv = [PROGRAMS / "scope_client_sanitized", "local", PROGRAMS / "libscope.so"]
    assert output_of(argv, [INTERPOSER]) == output_of(argv)


def test_is_inert_in_a_program_without_cuda():
    script = "cat /proc/$$/maps /proc/$$/status; ls /proc/$$/fd"
    lines = output_of(["sh", "-c", script], [INTERPOSER], FAIRSLICE_PAGE="/nonexistent/page")
    assert any(INTERPOSER.name in line for line in lines)
    assert not any("libcuda" in line or "libnvidia" in line for line in lines)
    assert "Threads:\t1" in lines and lines[-3:] == ["0", "1", "2"]


def test_exports_nothing_but_the_drivers_names():
    others = {name for name in exports(INTERPOSER) if not re.match(r"(cu|nvml)[A-Z]", name)}
    assert others == {"dlsym", "__asan_default_options", "fairslice_calls_v1"}


def test_needs_only_glibc_2_28():
    headers = "\n".join(output_of(["objdump", "-p", INTERPOSER]))
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 28
    assert set(re.findall(r"NEEDED +(\S+)", headers)) <= {
        "libc.so.6", "libdl.so.2", "libpthread.so.0"}
    assert "PATH" not in headers


def test_loads_under_glibc_2_28(conda_env):
    [loader] = conda_env("glibc228").glob("*/sysroot/lib64/ld-linux-x86-64.so.2")
    program = loader.parent.parent / "usr/bin/getconf"
    argv = [loader, "--library-path", loader.parent, program, "GNU_LIBC_VERSION"]
    assert output_of(argv, [INTERPOSER], LD_BIND_NOW=1) == ["glibc 2.28"]
