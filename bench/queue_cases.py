"""The benchmark's cases for the queue. Those that time the store keep it on a real disk."""

import json
import os
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Dict, Iterator, List, Sequence, Tuple

from cases import EQUAL, Case, contention_figures, percent_of
from figures import Figure
from loads import Load, Window, measure, start_together
from peers import N_SLOTS, Client, pueue, pueue_results, task_spooler
from rig import Failure, Rig, Unavailable, wait_until

# Two medians of commits to one disk differ by this much with no cause.
NOISE = 1.1
TRIVIAL = ("--gpus", "0", "--", "true")


@contextmanager
def queue_on_disk(rig: Rig, max_running: int) -> Iterator[Tuple[Rig, Client]]:
    config = f"[default]\nmax_running = {max_running}\nmax_queued = 1000000\n"
    with Rig(rig.prefix, rig.emulate, config, on_disk=True) as own:
        yield own, Client([str(own.program)], {"FAIRSLICE_SOCKET": str(own.socket)})


@contextmanager
def blocked_queue(rig: Rig) -> Iterator[Tuple[Rig, Client]]:
    """A daemon whose GPUs are all taken, so that every job that wants one waits."""
    with queue_on_disk(rig, 1000) as (own, client):
        for _ in own.ask("gpus"):
            own.call("submit", "--", "sleep", "infinity")
        yield own, client


def require(condition: bool, what: str) -> None:
    if not condition:
        raise Failure(f"it is not so that {what}")


def medians(rows: Sequence[Sequence[float]]) -> List[float]:
    return [statistics.median(row[i] for row in rows) for i in range(len(rows[0]))]


def fairslice_flow_s(rig: Rig, n_jobs: int, as_array: bool) -> float:
    with queue_on_disk(rig, N_SLOTS) as (own, client):
        started = time.perf_counter()
        if as_array:
            client.time_s("wait", client.output("submit", "-a", f"1-{n_jobs}", *TRIVIAL).strip())
        else:
            client.time_s("submit", *TRIVIAL, times=n_jobs)
            client.time_s("wait", *map(str, range(1, n_jobs + 1)))
        elapsed_s = time.perf_counter() - started
        require([job["state"] for job in own.ask("ps", "--all")] == ["completed"] * n_jobs,
                "fairslice ran every job")
        return elapsed_s


def task_spooler_flow_s(folder: Path, n_jobs: int) -> float:
    with task_spooler(folder) as client:
        # Each job's own process keeps stderr, so a pipe there would be waited for.
        quiet = Client(["sh", "-c", f'i=0; while [ $i -lt {n_jobs} ]; do "$0" true 2>&1 || exit; '
                        'i=$((i + 1)); done; "$0" -w', *client.command], client.variables)
        elapsed_s = quiet.time_s()
        wait_until(lambda: client.output().count(" finished ") == n_jobs, "task-spooler's jobs")
        return elapsed_s


def pueue_flow_s(folder: Path, n_jobs: int) -> float:
    with pueue(folder) as client:
        elapsed_s = client.time_s("add", "true", times=n_jobs) + client.time_s("wait", "--quiet")
        require(pueue_results(client) == ["Success"] * n_jobs, "pueue ran every job")
        return elapsed_s


def flow(rig: Rig, window: Window) -> List[Figure]:
    with queue_on_disk(rig, N_SLOTS) as (own, _):
        rounds = [(fairslice_flow_s(rig, window.n_jobs, as_array=False),
                   fairslice_flow_s(rig, window.n_jobs, as_array=True),
                   task_spooler_flow_s(own.folder, window.n_jobs)) for _ in range(3)]
        pueue_s = pueue_flow_s(own.folder, window.n_jobs)
    single_s, array_s, spooler_s = medians(rounds)
    return [Figure("One by one, beside task-spooler", "s", [single_s], [spooler_s],
                   "at most 2 times", single_s <= 2 * spooler_s, digits=2),
            Figure("One by one, beside pueue", "s", [single_s], [pueue_s], "at most a tenth",
                   single_s <= pueue_s / 10, digits=2),
            Figure("As one array, beside task-spooler", "s", [array_s], [spooler_s], "faster",
                   array_s < spooler_s, digits=2)]


def fill(client: Client, n_jobs: int) -> float:
    """Queues jobs one by one, from ten clients at a time. Returns how long that took."""
    started = time.perf_counter()
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda _: client.time_s("submit", "true", times=n_jobs // 10), range(10)))
    return time.perf_counter() - started


def peak_mb(rig: Rig) -> float:
    status = Path(f"/proc/{rig.daemon_pid()}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def median_ms(client: Client, *arguments: str) -> float:
    return 1000 * statistics.median(client.time_s(*arguments) for _ in range(7))


def submission_ms(empty: Client, full: Client, n_times: int) -> Tuple[float, float]:
    """Takes turns between two daemons, so that the disk's moods fall on both."""
    pairs = [(empty.time_s("submit", "true"), full.time_s("submit", "true"))
             for _ in range(n_times)]
    empty_s, full_s = medians(pairs)
    return 1000 * empty_s, 1000 * full_s


def backlog(rig: Rig, window: Window) -> List[Figure]:
    n_jobs = 10 * window.n_jobs
    with blocked_queue(rig) as (_, empty), blocked_queue(rig) as (own, full):
        fill(full, n_jobs)
        require(len(own.ask("ps")) > n_jobs, "every job is queued")
        listings = median_ms(full, "ps"), median_ms(full, "ps", "--json")
        empty_ms, full_ms = submission_ms(empty, full, window.n_jobs // 10)
        with pueue(own.folder, n_jobs) as peer:
            require(len(pueue_results(peer)) == n_jobs, "pueue has every job")
            peers = median_ms(peer, "status"), median_ms(peer, "status", "--json")
        memory_mb = peak_mb(own)
    return [Figure("A submission, beside one to an empty queue", "ms", [full_ms], [empty_ms],
                   "no slower (within 10%)", full_ms <= NOISE * empty_ms, digits=2),
            *(Figure(f"{what}, beside pueue", "ms", [ours], [theirs], "4 times faster",
                     4 * ours <= theirs)
              for what, ours, theirs in zip(("ps", "ps --json"), listings, peers)),
            Figure("The daemon's peak memory", "MB", [memory_mb], [], "under 30", memory_mb < 30)]


def scale(rig: Rig, window: Window) -> List[Figure]:
    sizes = []
    for n_arrays in (10, 100):
        with blocked_queue(rig) as (own, client):
            queue_s = client.time_s("submit", "-a", f"1-{window.n_jobs}", "true", times=n_arrays)
            sizes.append((1000 * queue_s, median_ms(client, "ps", "--json"),
                          median_ms(client, "submit", "true"), peak_mb(own)))
            require(len(own.ask("ps")) > n_arrays * window.n_jobs, "every job is queued")
    titles = (("Queueing them, in arrays", "ms"), ("ps --json", "ms"),
              ("One more submission", "ms"), ("The daemon's peak memory", "MB"))
    return [Figure(f"{what}, beside a tenth as many", unit, [large], [small],
                   "at most 10 times (within 10%)", large <= NOISE * 10 * small)
            for (what, unit), small, large in zip(titles, *sizes)]


def two_users(rig: Rig, window: Window) -> List[Figure]:
    if os.geteuid() != 0:
        raise Unavailable("needs root, to run jobs as two users")
    n_many = window.n_jobs // 10
    # A job counts a kernel only when it waits for it, and each of the many has a turn every 3 s.
    load = Load(["--kernel-us", "1000", "--batch", "1", "--queue", "2"])
    window = Window(2 * window.seconds, 3 * window.warm_up_s)
    as_users = [["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
                for uid in [65533] + [65534] * n_many]
    shares = []
    for folder in (rig.folder, rig.folder / "state"):
        folder.chmod(0o755)
    meeting = rig.folder / rig.new_name()
    meeting.mkdir()
    meeting.chmod(0o1777)
    for options in (["--chdir", "/", "--gpu-mem", "350M"], None):
        start_file = meeting / rig.new_name()
        processes = [rig.start(load.command(rig) + window.arguments(start_file), options,
                               before=as_user) for as_user in as_users]
        start_together(start_file, processes, len(processes))
        work = [process.report(window.seconds + 120)["window_work_s"] for process in processes]
        shares.append(percent_of([work[0], sum(work[1:])], sum(work)))
    return [Figure("Shares of the user with one job and the other", "%", shares[0], shares[1],
                   "50 / 50, within 3", abs(shares[0][0] - 50) <= 3)]


def busy_daemon(rig: Rig, window: Window) -> List[Figure]:
    with queue_on_disk(rig, 1000) as (own, client), own.using(1):
        # They all wait for a job that is held.
        first = own.call("submit", "--hold", "true").strip()
        waiting = ("submit", "-d", f"afterok:{first}", "true")
        client.time_s(*waiting[:-1], "-a", f"1-{window.n_jobs}", "true", times=10)
        stop = threading.Event()

        def keep_busy(*arguments: str) -> int:
            n_times = 0
            while not stop.is_set():
                client.time_s(*arguments)
                n_times += 1
            return n_times

        with ThreadPoolExecutor() as pool:
            counts = pool.submit(keep_busy, *waiting), pool.submit(keep_busy, "ps", "--json")
            try:
                work = measure(own, EQUAL, Window(2 * window.seconds, window.warm_up_s), bare=False)
            finally:
                stop.set()
        return [*contention_figures(EQUAL, work, measure(own, EQUAL, window, bare=True)),
                Figure("Submissions and listings meanwhile", "",
                       [count.result() for count in counts], [], digits=0)]


def prediction(rig: Rig, window: Window) -> List[Figure]:
    n_steps = int(4 * window.seconds * 100)
    job = rig.call("submit", "--gpu-mem", "1G", "--", str(rig.examples / "train"), "--steps",
                   str(n_steps), "--pause-us", "10000").strip()
    ends: List[Tuple[float, float]] = []
    while (now := json.loads(rig.call("show", "--json", job)))["state"] in ("pending", "running"):
        # Earlier cases give this user a history, but that is not what is measured.
        if now["state"] == "running" and now["prediction_basis"] == "progress":
            ends.append((now["run_time_s"], now["run_time_s"] + now["predicted_remaining_s"]))
        time.sleep(0.05)
    require(now["state"] == "completed", "the trainer completed")
    true_s = now["run_time_s"]
    errors = [100 * abs(end_s / true_s - 1) for at_s, end_s in ends if at_s >= true_s / 10]
    known_s = next((at_s for at_s, _ in ends), true_s)
    return [Figure("First prediction", "% of the run", [100 * known_s / true_s], [], "by 10",
                   known_s <= true_s / 10),
            Figure("Error at a tenth of the run, and the worst after", "%",
                   [errors[0], max(errors)] if errors else [], [], "within 5",
                   bool(errors) and max(errors) <= 5)]


QUEUE_CASES: Dict[str, Case] = {
    "flow": Case("1,000 trivial jobs, four at a time", flow),
    "backlog": Case("10,000 jobs queued", backlog),
    "scale": Case("100,000 jobs queued", scale),
    "users": Case("A user with one job and a user with 100", two_users),
    "busy": Case("Weights 7:3 during submissions and listings of 10,000", busy_daemon),
    "predict": Case("A trainer with steady steps", prediction),
}
