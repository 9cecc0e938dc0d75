"""The benchmark, the bundle and gpu-check run from end to end. No speed is asserted."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cases import CASES as SHARING_CASES

ROOT = Path(__file__).resolve().parents[2]
# The driver, and the sanitizers' runtime, which only a test build needs.
NOT_CARRIED = ("libcuda.", "libnvidia-", "libasan.", "libubsan.", "libgcc_s.", "libstdc++.")
GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|resolv)\.so")
# One worker runs these, so that the bundle is made once.
one_bundle = pytest.mark.xdist_group("bundle")


def run(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)


def bench(*arguments):
    return run(sys.executable, "-B", ROOT / "bench/bench.py", "--prefix",
               os.environ["FAIRSLICE_TEST_PREFIX"], *arguments)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A bundle of the tested build, unpacked far from where it was installed."""
    folder = tmp_path_factory.mktemp("bundle")
    made = run(ROOT / "scripts/bundle", os.environ["FAIRSLICE_TEST_PREFIX"], folder)
    assert made.returncode == 0, made.stderr
    top = folder / "elsewhere"
    top.mkdir()
    run("tar", "-xf", made.stdout.splitlines()[-1], "-C", top, "--strip-components=1", check=True)
    return top


@pytest.mark.timeout(300)
def test_bench_measures_the_short_cases_with_and_without_fairslice(tmp_path, conda_env):
    conda_env("pueue")
    done = bench("--seconds", "0.4", "--warm-up", "0", "--jobs", "10",
                 *SHARING_CASES, "queue", "allocate", "slurm",
                 "--json", tmp_path / "bench.json")
    assert done.returncode == 0, done.stderr
    assert "emulated a100" in done.stdout

    report = json.loads((tmp_path / "bench.json").read_text())
    assert report["emulated"] is True
    assert len(report["cases"]) >= 18
    for case in report["cases"]:
        assert case["figures"] or "needs root" in case["skipped"], case
        for figure in case["figures"]:
            assert len(figure["with_fairslice"]) > 0
            assert len(figure["without"]) in (0, len(figure["with_fairslice"]))
            assert figure["what"] in done.stdout


def test_bench_names_the_cases_when_given_a_wrong_one():
    done = bench("wieghts")
    assert done.returncode == 2
    assert "weights" in done.stderr


@one_bundle
def test_bundle_carries_every_library_but_glibc_and_the_driver(bundle):
    carried = set()
    for program in bundle.rglob("*"):
        if program.is_file() and os.access(program, os.X_OK):
            for name, path in re.findall(r"(\S+) => (\S+)", run("ldd", program).stdout):
                if not GLIBC.match(name) and not name.startswith(NOT_CARRIED):
                    assert bundle in Path(path).resolve().parents, f"{program} needs {path}"
                    carried.add(name.split(".")[0])
    assert {"libsqlite3", "libjansson"} <= carried


@one_bundle
def test_bundle_of_a_debian_12_build_starts_on_ubuntu_22_04(bundle):
    if os.confstr("CS_GNU_LIBC_VERSION") != "glibc 2.36":
        pytest.skip("was not built with glibc 2.36")
    # The sanitizers' runtime is carried only in a test build.
    files = [path for path in bundle.rglob("*")
             if path.is_file() and not re.match(r"lib(asan|ubsan|stdc|gcc_s)", path.name)]
    needed = re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-p", *files).stdout)
    assert 17 <= max(map(int, needed)) <= 34


@one_bundle
def test_gpu_check_passes_its_driver_checks_on_the_emulator(bundle, tmp_path):
    passing = ["assumptions", "train", "launches", "gpu-time", "weights", "ctypes", "ranks"]
    done = run(ROOT / "dev", "gpu-check", bundle, "--emulate", "a100:2", "--seconds", "0.4",
               "--only", *passing, "torch-eager", cwd=tmp_path,
               env=dict(os.environ, PYTHON=sys.executable))

    report = (tmp_path / "gpu-check.md").read_text()
    assert done.returncode == 0, report
    for name in passing:
        assert f"## {name}: passed" in report
    assert "## torch-eager: skipped" in report
    assert "emulated a100" in report
    assert "under a cap of 6144 MiB the card shows 6144 MiB" in report


@one_bundle
def test_gpu_check_reports_a_job_that_escapes_its_cap_and_goes_on(bundle, tmp_path):
    broken = tmp_path / "broken"
    run("cp", "-a", bundle, broken, check=True)
    empty_library = ["cc", "-shared", "-x", "c", "/dev/null", "-o"]
    run(*empty_library, broken / "lib/fairslice/libfairslice-interpose.so", check=True)

    done = run(broken / "gpu-check", "--emulate", "a100:1", "--seconds", "0.4", "--only", "ctypes",
               "graphs", "--report", tmp_path / "report.md",
               env=dict(os.environ, PYTHON=sys.executable))

    report = (tmp_path / "report.md").read_text()
    assert done.returncode == 1
    assert "## ctypes: failed" in report
    assert "WRONG: it got 8192 MiB, and then no refusal" in report
    assert "WRONG: warnings of escapes" in report
    assert "## graphs: passed" in report


def count(folder, n_failed_suites):
    done = run(sys.executable, ROOT / "scripts/count_results.py", folder, n_failed_suites)
    return done.stdout.splitlines()[-1], done.returncode


def test_count_of_results_includes_crashes_and_fails_when_nothing_ran(tmp_path):
    assert count(tmp_path, 0) == ("0 passed, 0 failed, 0 skipped", 1)

    (tmp_path / "e2e.xml").write_text("<s><testcase/><testcase><skipped/></testcase></s>")
    assert count(tmp_path, 0) == ("1 passed, 0 failed, 1 skipped", 0)
    assert count(tmp_path, 1) == ("1 passed, 1 failed, 1 skipped", 1)

    crashed = {"result": "ERROR", "stdout": "1..3\nok 1 - a\nok 2 - b\n"}
    (tmp_path / "unit.json").write_text(json.dumps(crashed))
    assert count(tmp_path, 0) == ("3 passed, 1 failed, 1 skipped", 1)
