"""What each release has stored opens whole, and what it showed is still shown."""

import json
import time
from pathlib import Path

import pytest

from harness import needs_root, wait_until
from released_state import restore, views

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("stores/*/jobs.sql"))


def assert_kept(then, now, where):
    """An object may gain keys."""
    if isinstance(then, dict):
        for key in then:
            assert_kept(then[key], now[key], f"{where} {key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for old, new in zip(then, now):
            assert_kept(old, new, where)
    else:
        assert type(now) is type(then) and now == pytest.approx(then, abs=1e-4), where


@needs_root
@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_released_state_folder_opens_whole_and_its_waiting_jobs_run(public, folder):
    fs = public
    restore(fs, folder)
    shown = json.loads((folder / "shown.json").read_text())
    shown["reservations"] = [one for one in shown["reservations"] if one["ends_at"] > time.time()]
    assert_kept(shown, views(fs), folder.name)
    assert "a fan rattles" in fs.cli("gpus").stdout

    fs.cli("release", 4)
    fs.cli("wait", 4, 5)
    assert [fs.logs(job) for job in (4, 6, 7)] == \
        ["61001 61100 61101 kept\n", "task 1\n", "task 3\n"]
    end_log = fs.state / "logs" / "4.end"
    wait_until(lambda: end_log.exists() and "ended" in end_log.read_text())
