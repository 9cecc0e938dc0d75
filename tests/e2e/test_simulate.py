"""fairslice simulate: its readers, its results, and its agreement with Gavel's simulator."""

import csv
import gzip
import json

import pytest

from simulate_cases import like_gavel
from simulator import Simulator

NATIVE = ("submit_s,duration_s,gpus,user,estimate_s\n"
          "0,100,1,ann,100\n10,50.5,2,bob,60\n20,30,1,ann,40\n30,500,1,bob,600\n")
SACCT = ("JobID|User|State|Submit|Start|End|Elapsed|Timelimit|AllocTRES\n"
         "1|ann|COMPLETED|2024-03-01T08:00:00|2024-03-01T08:00:00|2024-03-01T08:01:40|00:01:40|"
         "00:02:00|cpu=4,gres/gpu:a100=1,gres/gpu=1\n"
         "2|bob|CANCELLED by 12|2024-03-01T08:00:10|2024-03-01T09:00:00|2024-03-02T09:00:00|"
         "1-00:00:00|UNLIMITED|gres/gpu=2\n"
         "3|bob|COMPLETED|2024-03-01T08:00:20|2024-03-01T08:00:20|2024-03-01T08:00:30|00:00:10|"
         "00:02:00|cpu=1\n"
         "4|bob|PENDING|2024-03-01T08:00:30|Unknown|Unknown|00:00:00|00:02:00|\n")
STEP = ("1.batch||COMPLETED|2024-03-01T08:00:00|2024-03-01T08:00:00|2024-03-01T08:01:40|00:01:40||"
        "cpu=4,gres/gpu=1\n")


@pytest.fixture
def simulate(sandbox):
    def run(text, *options, status=0):
        path = sandbox.work / "trace"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        done = sandbox.cli("simulate", path, *([] if "--gpus" in options else ["--gpus", 2]),
                           "--json", *options, status=status)
        return done.stderr if status else json.loads(done.stdout)
    return run


def jobs_of(sandbox):
    with open(sandbox.work / "jobs.csv", newline="") as table:
        return list(csv.DictReader(table))


def figures(results):
    return [[result[key] for key in ("policy", "jobs", "mean_jct_s", "mean_wait_s", "makespan_s")]
            for result in results]


def test_fifo_and_easy_match_a_case_worked_by_hand(sandbox, simulate):
    fifo, easy = simulate(NATIVE, "--policy", "fifo,easy", "--csv", "jobs.csv")
    assert [float(job["start_s"]) for job in jobs_of(sandbox)] == \
        [0, 100, 150.5, 150.5, 0, 100, 20, 150.5]
    assert fifo["mean_jct_s"] == (100 + 140.5 + 160.5 + 620.5) / 4
    assert (easy["mean_wait_s"], easy["makespan_s"]) == ((90 + 120.5) / 4, 650.5)
    assert easy["utilisation"] == pytest.approx(731 / 1301)
    assert [user["user"] for user in easy["by_user"]] == ["ann", "bob"]


@pytest.mark.parametrize("saved", [
    gzip.compress(NATIVE.encode()),
    NATIVE.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
    "Last month\n\n" + NATIVE.replace("submit_s", "SUBMIT_S").replace(",", "\t"),
    "\n".join(",".join(line.split(",")[::-1]) for line in NATIVE.splitlines()),
    "\n".join(NATIVE.splitlines()[:1] + NATIVE.splitlines()[:0:-1]),
    f"```csv\n{NATIVE}```\n",
], ids=range(6))
def test_a_trace_as_people_save_it_reads_the_same(simulate, saved):
    assert figures(simulate(saved)) == figures(simulate(NATIVE))


@pytest.mark.parametrize("saved", [
    SACCT, SACCT + STEP, SACCT.replace("\n", "|\n"), SACCT.replace("T0", " 0"),
    SACCT.replace("\n", "|a|b\n").replace("|a|b", "|JobName", 1)], ids=range(5))
def test_sacct_counts_each_jobs_gpus_once_and_skips_the_rest(sandbox, simulate, saved):
    [result] = simulate(saved, "--policy", "fifo", "--csv", "jobs.csv")
    assert [(job["user"], job["gpus"], job["submit_s"], job["duration_s"])
            for job in jobs_of(sandbox)] == [("ann", "1", "0", "100"), ("bob", "2", "10", "86400")]
    assert result["skipped"] == 2


def test_what_is_ambiguous_or_wrong_is_refused_with_the_cause(simulate):
    assert "sacct --allusers" in simulate(SACCT.partition("\n")[2], status=2)
    assert "row 3, column 2" in simulate(NATIVE.replace("50.5", "soon"), status=2)
    assert "thousands" in simulate("submit_s;duration_s;gpus\n0;1.200;1\n", status=2)
    assert simulate("submit_s;duration_s;gpus\n0.5;1.250;1\n")[0]["makespan_s"] == 1.25
    dated = "submit_s,duration_s,gpus\n01/02/2024 08:00,10,1\n02/02/2024 08:00,10,1\n"
    assert "--dates dmy" in simulate(dated, status=2)
    assert simulate(dated, "--dates", "dmy")[0]["makespan_s"] == 86410


def test_a_point_between_semicolons_is_not_taken_for_a_decimal_in_any_table(sandbox, simulate):
    pods = "num_gpu;gpu_milli;creation_time;deletion_time;scheduled_time\n1;1.000;0;90;0\n"
    assert "'1.000' could be a decimal or thousands" in simulate(pods, status=2)
    (sandbox.work / "tenants").write_text("tenant;k80;v100\nann;900;1.200\n")
    done = sandbox.cli("allocate", "tenants", "--gpus", "k80=1,v100=1", status=2)
    assert "'1.200' could be a decimal or thousands" in done.stderr


def test_a_file_with_nothing_of_use_says_why(sandbox, simulate):
    assert "has only steps" in simulate(SACCT.partition("\n")[0] + "\n" + STEP, status=2)
    (sandbox.work / "profiles").write_text("model,gpu_mem,utilisation\n")
    assert "lists no model" in simulate(NATIVE, "--profiles", "profiles", status=2)


def test_a_job_that_is_too_large_is_skipped_and_counted_by_every_policy(simulate):
    results = simulate(NATIVE + "40,10,3,ann,\n", "--policy", "all")
    assert len(results) >= 9
    assert {(result["jobs"], result["skipped"]) for result in results} == {(4, 1)}


def test_names_stay_text_in_the_report_and_the_csv(sandbox, simulate):
    simulate(NATIVE.replace("ann", "</script><img src=x>").replace("bob", "=1+1"),
             "--report", "out.html", "--csv", "jobs.csv")
    page = (sandbox.work / "out.html").read_text()
    assert "<img src=x>" not in page and "fairslice" in page and 'src="http' not in page
    assert jobs_of(sandbox)[1]["user"] == "'=1+1"


def test_a_generated_workload_follows_its_seed_and_survives_being_written(sandbox):
    def run(*options):
        return figures(json.loads(sandbox.cli("simulate", "-G", 8, "--json", *options).stdout))

    first = run("--generate", 100)
    assert first == run("--generate", 100) != run("--generate", 100, "--seed", 2)
    sandbox.cli("simulate", "-G", 8, "--generate", 100, "--write-trace", "made.csv")
    assert run("made.csv")[0][2] == pytest.approx(first[0][2], rel=1e-6)


def test_the_daemons_own_history_replays(daemon, simulate):
    fs = daemon("v100:1")
    for options in (["--gpu-mem", "2G"], [], ["-G", 0]):
        fs.run(*options, "sleep", 0.1)
    [result] = simulate(fs.cli("ps", "--all", "--json").stdout, "--policy", "fifo")
    assert (result["jobs"], result["skipped"]) == (2, 1)


@pytest.mark.parametrize("name, gpus, n_rows", [
    ("swf/KTH-SP2-1996-2.1-cln.swf.gz", 100, 28476),
    ("alibaba/openb_pod_list_default.csv", 64, 8152),
    ("philly/muri_trace1.csv", 64, 1494),
])
def test_every_row_of_a_published_trace_is_a_job_or_skipped(sandbox, public_data, name, gpus,
                                                            n_rows):
    done = sandbox.cli("simulate", public_data / name, "-G", gpus, "-p", "fifo", "--json")
    [result] = json.loads(done.stdout)
    assert result["jobs"] + result["skipped"] == n_rows and result["jobs"] > 0.7 * n_rows


def test_gavels_policies_come_within_a_tenth_of_its_own_results(prefix, public_data):
    assert [figure.met for figure in like_gavel(Simulator(prefix / "bin" / "fairslice"))] == \
        [True] * 3


def test_fairslice_beats_the_published_bound_on_a_philly_trace(sandbox, public_data):
    done = sandbox.cli(
        "simulate", public_data / "gavel/traces/philly-ed69ec.trace", "-p", "fairslice", "--json",
        "-G", "v100=12,p100=12,k80=12",
        "--speeds", public_data / "gavel/simulation_throughputs.json",
        "--profiles", public_data / "profiles/memory_and_utilisation.csv", timeout=115)
    [result] = json.loads(done.stdout)
    assert result["mean_alone_s"] == pytest.approx(111916, abs=1) and result["mean_jct_s"] <= 150000
