"""fairslice allocate: the worked examples, the audit, and tables as people save them."""

import csv
import json

import pytest

A = [(1, 2), (1, 3), (1, 4)]
B = [(1, 2), (1, 5)]
CLEAN = ("tenant,weight,demand,k80,v100\n"
         "vision,1,,0.619,4.395\nspeech,2,6,17.1,64.7\nvae,1,,1,1.25\n")
GPUS = ("--gpus", "k80=8,v100=4")


@pytest.fixture
def allocate(sandbox):
    def run(text, *options, status=0):
        path = sandbox.work / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        done = sandbox.cli("allocate", path, *options, status=status)
        return done.stderr if status else \
            json.loads(done.stdout) if "--json" in options else done.stdout
    return run


def table(rows, more="", cells=None):
    types = ",".join(f"t{j}" for j in range(len(rows[0])))
    return f"tenant,{types}{more}\n" + "".join(
        f"u{i + 1},{','.join(map(str, row))}{cells[i] if cells else ''}\n"
        for i, row in enumerate(rows))


def solve(allocate, rows, policy, gpus=None, **extra):
    supply = ",".join(f"t{j}={count}" for j, count in enumerate(gpus or [1] * len(rows[0])))
    return allocate(table(rows, **extra), "--gpus", supply, "--policy", policy, "--json")


def shares(result):
    return [share for tenant in result["tenants"] for share in tenant["gpus"].values()]


@pytest.mark.parametrize("rows, policy, extra, expected", [
    (A, "equal", {}, [1 / 3] * 6),
    (A, "oef-coop", {}, [1, 0, 0, 1 / 2, 0, 1 / 2]),
    (A, "market", {}, [1, 0, 0, 1 / 2, 0, 1 / 2]),
    (A, "oef-noncoop", {}, [1, 5 / 26, 0, 6 / 13, 0, 9 / 26]),
    (A, "max-min", {}, [1, 5 / 98, 0, 24 / 49, 0, 45 / 98]),
    (A, "max-min", {"more": ",gang", "cells": [",1"] * 3},
     [10 / 11, 1 / 11, 1 / 11, 5 / 11, 0, 5 / 11]),
    (A, "mixtran", {}, [1, 4 / 45, 0, 7 / 15, 0, 4 / 9]),
    (B, "oef-coop", {}, [1, 1 / 4, 0, 3 / 4]),
    (B, "market", {}, [1, 1 / 4, 0, 3 / 4]),
    ([(1, 4), (1, 5)], "oef-coop", {}, [1, 3 / 8, 0, 5 / 8]),
    (B, "oef-noncoop", {}, [1, 4 / 7, 0, 3 / 7]),
    ([(1, 4), (1, 5)], "oef-noncoop", {}, [1, 4 / 9, 0, 5 / 9]),
    (B, "oef-noncoop", {"more": ",weight", "cells": [",1", ",2"]}, [1, 1 / 3, 0, 2 / 3]),
    ([(40, 10), (12, 4), (100, 50)], "max-min", {"more": ",gang", "cells": [",1"] * 3},
     [5 / 11, 0, 5 / 11, 1 / 11, 1 / 11, 10 / 11]),
])
def test_the_worked_examples(allocate, rows, policy, extra, expected):
    assert shares(solve(allocate, rows, policy, **extra)) == pytest.approx(expected, abs=1e-6)


def test_job_types_divide_their_tenants_weight(allocate):
    result = allocate("tenant,job_type,slow,fast\nu1,a,1,2\nu1,b,1,3\nu2,a,1,5\n", "--gpus",
                      "slow=1,fast=1", "--policy", "oef-noncoop", "--json")
    assert shares(result) == pytest.approx([1, 19 / 37, 0, 18 / 37])
    assert [kind["gpus"]["fast"] for kind in result["tenants"][0]["job_types"]] == \
        pytest.approx([4 / 37, 15 / 37])


def test_trading_pays_the_second_price(allocate):
    result = solve(allocate, [(1, 1.25), (1, 5), (1, 6.25)], "mixtran", [60, 12])
    assert [tenant["throughput"] for tenant in result["tenants"]] == pytest.approx([40, 40, 50])


def test_the_audit_names_the_tenants_where_a_property_fails(allocate):
    [envy] = solve(allocate, A, "mixtran")["audit"]["envious"]
    assert (envy["name"], envy["envies"]) == ("u3", "u2")
    [loser] = solve(allocate, B, "oef-noncoop")["audit"]["below_equal_split"]
    assert (loser["name"], loser["short_by"]) == ("u2", pytest.approx(2 / 7))
    rows = [(1, 5, 9), (1, 4, 7), (1, 1, 4)]
    result = solve(allocate, rows, "oef-coop")
    assert [one["throughput"] for one in result["tenants"]] == pytest.approx([5.875, 4.625, 2])
    assert not result["audit"]["pareto_efficient"] and result["audit"]["could_gain"]
    assert solve(allocate, rows, "market")["audit"]["pareto_efficient"]


def test_a_demand_that_the_equal_split_just_fills_does_not_hold_the_others_there(allocate):
    result = allocate(CLEAN, *GPUS, "--json")
    assert result["audit"]["envy_free"] and result["total"] > 28


def test_every_optimum_of_gavels_programme(sandbox, public_data):
    folder = public_data / "gavel-results"
    with open(folder / "lp_summary.csv", newline="") as summary:
        cases = list(csv.DictReader(summary))
    assert len(cases) == 9
    for case in cases:
        gpus = ",".join(f"{kind}={case['gpus_' + kind]}" for kind in ("k80", "p100", "v100"))
        done = sandbox.cli("allocate", folder / case["input_file"], "--gpus", gpus, "--policy",
                           "max-min", "--json")
        assert json.loads(done.stdout)["objective"] == \
            pytest.approx(float(case["objective_exact_highs"]), abs=1e-6)


def test_rounds_of_whole_gpus_add_up_to_the_shares_and_a_gang_saves_up(allocate):
    result = allocate("tenant,gang,k80,v100\nbig,4,1,3\na,2,1,2\nb,4,1,5\nc,2,1,4\nd,4,1,1.5\n",
                      "--gpus", "k80=4,v100=4", "--rounds", 200, "--json")
    for kind in ("k80", "v100"):
        assert all(sum(gpus.get(kind, 0) for gpus in one.values()) <= 4 for one in result["rounds"])
    for tenant, gang in zip(result["tenants"], (4, 2, 4, 2, 4)):
        turns = [one.get(tenant["name"], {}) for one in result["rounds"]]
        assert all(list(turn.values()) in ([], [gang]) for turn in turns)
        # No rounds can serve every share: a and d never fit on the K80s together, and are owed
        # 80% and 60% of their rounds. An even cut leaves each 5/7.
        assert sum(sum(turn.values()) for turn in turns) / 200 >= \
            5 / 7 * sum(tenant["gpus"].values())


def test_a_tenant_that_can_use_no_gpu_is_named(allocate):
    text = allocate("tenant,gang,k80,v100\nwide,16,1,3\nnarrow,1,1,2\n", "--gpus", "k80=8,v100=4")
    assert "wide can use no GPU" in text and "narrow can" not in text


def test_all_policies_are_compared_and_names_stay_text(allocate):
    text = allocate(CLEAN.replace("vae", "\x1b[2Jvae"), *GPUS, "--policy", "all")
    assert "oef-noncoop: Envy-free: NO; vision envies speech" in text and "\x1b" not in text


@pytest.mark.parametrize("saved", [
    CLEAN.replace(",", ";").replace(".", ",").encode(),
    CLEAN.replace(",", "\t").encode("utf-16"),
    CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    ("Speeds of our models,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n")).encode(),
    CLEAN.replace("tenant,weight,demand,k80,v100", "Tenant,WEIGHT,Demand,K80,V100").encode(),
])
def test_a_table_as_a_spreadsheet_saves_it_reads_the_same(allocate, saved):
    assert allocate(saved, *GPUS, "--json") == allocate(CLEAN, *GPUS, "--json")


@pytest.mark.parametrize("old, new, words", [
    ("17.1", "-17.1", ["row 3", "column 4"]),
    ("64.7", "fast", ["row 3", "column 5"]),
    ("vae", "vision", ["row 4", "vision"]),
    ("v100", "v1000", ["column 5", "v1000"]),
    ("vae,1", "vae,0", ["row 4", "column 2"]),
    ("vae,1,,1,1.25\n", "".join(f"u{i},1,,1,2\n" for i in range(20000)), ["20000"]),
    ("vae", "Total", ["row 4", "sums"]),
], ids=range(7))
def test_a_bad_table_is_refused_with_the_place(allocate, old, new, words):
    message = allocate(CLEAN.replace(old, new), *GPUS, status=2).replace("20,000", "20000")
    assert all(word in message for word in words), message
