"""The slices of fairslice.h, through the example infer and through a program of a user's."""

import json
import subprocess

import pytest

from harness import TIMEOUT_S

PROGRAM = """#include <fairslice.h>
int cuInit(unsigned);
int main(void)
{
    FairsliceModel model;
    int n_layers = 0;

    cuInit(0);
    printf("%d ", fairslice_model_open(&model, 20, 0, 0) == -1 && errno == EINVAL);
    printf("%d ", fairslice_model_open(&model, 0, 1, 1e-4));
    FairsliceSlice slice = fairslice_slice_next(&model, 0);
    while (fairslice_slice_take(&model, 0.007))
        n_layers++;
    printf("%d %g %d ", slice.gpu, slice.budget_s, n_layers);
    printf("%g", fairslice_slice_next(&model, 0.014).budget_s);
    fairslice_model_close(&model);
    return 0;
}
"""


@pytest.fixture
def fs(daemon):
    return daemon("v100:3")


def run_bare(fs, command):
    return fs.spawn(command, env=fs.emulator_env).communicate(timeout=TIMEOUT_S)[0]


def test_a_program_gets_slices_in_a_job_and_runs_outside_one(fs):
    (fs.work / "model.c").write_text(PROGRAM)
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", f"-I{fs.prefix}/include", "model.c",
                    fs.private / "emulator/libcuda.so.1", "-o", "model"], cwd=fs.work, check=True)
    assert fs.run("-G", 2, "./model").stdout == "1 1 1 0.02 2 0.026"
    assert run_bare(fs, ["./model"]) == "1 0 1 0.02 2 0.02"


def test_models_that_change_gpus_compute_the_same(fs):
    command = [fs.private / "examples/infer", *["--model=0:10:1000:20"] * 3]
    job = json.loads(fs.run("-G", 2, "--gpu-mem", "1G", "--", *command).stdout)
    bare = json.loads(run_bare(fs, command))

    assert (job["gpus"], job["scheduled"], bare["scheduled"]) == (2, True, False)
    assert sum(model["moves"] for model in job["models"]) > 0
    sums = [[model["checksum"] for model in result["models"]] for result in (job, bare)]
    assert sums[0] == sums[1] and len(set(sums[0])) == 3


@pytest.mark.alone
def test_nice_values_hold_over_the_jobs_gpus(fs):
    # Dealt out in turn, the two models at nice -5 would share one GPU, and the others the other.
    models = [f"--model={nice}:10:2000:1000000" for nice in (-5, 0, -5, 0)]
    result = fs.run("-G", 2, "--", fs.private / "examples/infer", "--seconds", 2, *models)
    work_s = [model["work_s"] for model in json.loads(result.stdout)["models"]]
    assert [work / sum(work_s) for work in work_s] == pytest.approx([0.376, 0.124] * 2, abs=0.06)
