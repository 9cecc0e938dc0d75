"""Scripts with #FAIRSLICE and #SBATCH lines."""

import pytest

from harness import GIB, wait_until

SCRIPT = """#!/bin/bash -e
# Trains something.
#SBATCH --job-name="my run"   # as on the cluster
#SBATCH --gres=gpu:v100:2 -c2 --mem 512 --nodes=1

#SBATCH -t 1:30:00 --requeue
#FAIRSLICE --gpu-mem 2G --priority -3
echo "${BASH_VERSION:+bash} $1 $SLURM_CPUS_PER_TASK"
"""
ASKED = {"name": "my run", "n_gpus": 2, "gpu_types": "v100", "n_cpus": 2, "priority": -3,
         "host_mem_bytes": 512 << 20, "time_limit_s": 5400, "restartable": True,
         "gpu_mem_bytes": 2 * GIB}


@pytest.fixture
def fs(daemon):
    return daemon("v100:2", config="host_cpus = 4")


def asked(job):
    return {key: job[key] for key in ASKED}


def test_a_script_is_copied_and_reads_the_same_however_it_was_saved(fs):
    windows = SCRIPT.replace("\n", "\r\n")
    for content in (SCRIPT.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16"),
                    SCRIPT.replace("\n", "\r").encode(),
                    SCRIPT.replace("#SBATCH ", "#SBATCH\xa0").encode()):
        (fs.work / "job").write_bytes(content)
        done = fs.cli("submit", "--hold", "job", "a  b")
        job = int(done.stdout)
        (fs.work / "job").unlink()
        fs.cli("release", job)
        assert (asked(fs.wait(job)), fs.logs(job), done.stderr) == (ASKED, "bash a  b 2\n", "")
    wait_until(lambda: not list((fs.state / "keepers").iterdir()), "the copies to go")


def test_the_command_line_wins(fs):
    (fs.work / "job.sh").write_text(SCRIPT)
    job = fs.submit("--hold", "-J", "other", "--gpu-mem", "25%", "-G", 1, "job.sh")
    assert asked(fs.show(job)) == \
        {**ASKED, "name": "other", "n_gpus": 1, "gpu_types": None, "gpu_mem_bytes": None}
    assert fs.run("-G", 0, "job.sh", "x").stdout == "bash x 2\n"


def test_a_program_without_directives_runs_where_it_lies(fs):
    for name in ("tool", "tool.sh"):
        (fs.work / name).write_text('#!/bin/sh\necho "$0"\n')
        (fs.work / name).chmod(0o755)
    assert fs.run("./tool").stdout == "./tool\n"
    assert fs.run("--", "./tool.sh").stdout == "./tool.sh\n"
    assert fs.run("tool.sh").stdout.endswith(".script\n")


def test_what_is_ignored_is_said_with_its_line(fs):
    (fs.work / "job.sh").write_text(
        "#!/bin/sh\n#SBATCH -p gpu -J kept\n#SBATCH --mail-type=END\n#SBATCH --nice=100\n"
        " #SBATCH -G 2\n##SBATCH -G 2\n#SBATCH --nodes 2\ntrue\n#SBATCH -G 2\n")
    done = fs.cli("submit", "job.sh")
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == \
        [f"job.sh, line {number}" for number in (2, 3, 4, 5, 7, 9)]
    job = fs.show(int(done.stdout))
    assert (job["name"], job["n_gpus"], job["weight"]) == ("kept", 1, 1)


def test_a_bad_directive_is_refused_with_its_line(fs):
    for line, cause in [("#SBATCH --time=soon", "not a time"), ("#SBATCH -a 9-1", "does not rise"),
                        ("#SBATCH -J 'open", "quote"), ("#SBATCH -J two words", "'words'"),
                        ("#SBATCH –time=5", "hyphens"), ("#SBATCH --time", "needs a value"),
                        ("#FAIRSLICE --gpu-mme 8G", "--gpu-mme"), ("#FAIRSLICE --mem 8", "unit"),
                        ("#FAIRSLICE --hold=1", "takes no"), ("#SBATCH -d afterok:$X", "job id")]:
        (fs.work / "job.sh").write_text(f"#!/bin/sh\n\n{line}\ntrue\n", encoding="utf-8")
        refusal = fs.cli("submit", "job.sh", status=2).stderr
        assert "job.sh, line 3: " in refusal and cause in refusal
    (fs.work / "job.sh").write_text("#!/no/shell\n")
    assert "line 1: cannot run '/no/shell'" in fs.cli("submit", "job.sh", status=2).stderr
    assert fs.ps("--all") == []


def test_a_script_that_looks_for_its_own_folder_is_warned_of(fs):
    for line, is_warned in (('cd "$(dirname "$0")"', True), ('cd "${0%/*}"', True),
                            ('here=$(dirname -- "${BASH_SOURCE[0]}")', True),
                            ("print(__file__)", True), ('# cd "$(dirname "$0")"', False),
                            ('dirname "$1"; echo "usage: $0"', False)):
        (fs.work / "s.sh").write_text(f"#!/bin/sh\n{line}\n")
        assert ("runs a copy" in fs.cli("submit", "-H", "s.sh").stderr) == is_warned, line


def test_what_a_job_will_not_get_is_said(fs):
    (fs.work / "s.sh").write_text("#SBATCH --no-move --gpu-limit 0.5%\necho $SLURM_JOB_ID\n")
    done = fs.cli("submit", "-H", "s.sh")
    job = fs.show(int(done.stdout))
    assert "use FAIRSLICE_JOB_ID" in done.stderr
    assert (job["no_move"], job["gpu_limit"]) == (True, 0.005)
    for options, outer_job, is_noted in (([], None, True), (["-G", 0], None, False),
                                         ([], "1", False)):
        env = {"CUDA_VISIBLE_DEVICES": "2", "FAIRSLICE_JOB_ID": outer_job}
        assert ("fairslice chooses" in fs.run(*options, "true", env=env).stderr) == is_noted
