"""How many tasks workers finish, how soon a queued task starts, and what sets the ceiling.

    python -m benchmarks.fleet.throughput [--concurrency 4] [--seconds 10]

A task is two requests to a scripted model over HTTP, with a `read_file` between them. PostgreSQL syncs each commit.
The queue is kept full, and tasks are counted over a window that starts once every worker is warm. The model, the
database and the workers all share this machine's cores.
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.fleet.rig import Fleet, Model
from remit.kernel.task.events import Moved, stream
from remit.testing import call
from tests.support.command import wait_until
from tests.support.postgres import PostgresServer

_TURN = """
    SELECT count(*) FILTER (WHERE granted), count(*) FILTER (WHERE NOT granted) FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 2
"""
_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"


def read_and_answer(words, results):
    return "It says hello." if results else call("read_file", path="note.txt")


@contextmanager
def warm_fleet(postgres, workers, concurrency, model_seconds):
    with (
        tempfile.TemporaryDirectory() as name,
        Model(read_and_answer, model_seconds) as model,
        Fleet(Path(name).resolve(), postgres.new_database(), model) as fleet,
    ):
        (fleet.workspace / "note.txt").write_text("hello")
        for _ in range(workers):
            fleet.start("--concurrency", concurrency)
        fleet.wait_for_workers(workers)
        fleet.queue(*["Read the note"] * 4 * workers * concurrency)
        wait_until(lambda: not fleet.at_work(), 300)
        yield fleet, model


def _cpu(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def rate(postgres, workers, concurrency, model_seconds, seconds):
    with warm_fleet(postgres, workers, concurrency, model_seconds) as (fleet, _):
        query, most = fleet.store.database.server.query, workers * concurrency / max(2 * model_seconds, 0.05)
        for _ in range(int(min(most, 150) * (seconds + 2) / 50) + 1):
            fleet.queue(*["Read the note"] * 50)
        time.sleep(1)
        server = psutil.Process(int((postgres.folder / "data/postmaster.pid").read_text().split()[0]))
        parts = ([psutil.Process(each.pid) for each in fleet.processes], server.children(), [psutil.Process()])
        psutil.cpu_percent()
        before, began, cpu = fleet.store.tally("tasks")["done"], time.monotonic(), [_cpu(each) for each in parts]
        turns = []
        while time.monotonic() - began < seconds:
            turns.append(query(_TURN)[0])
            time.sleep(0.02)
        done, took = fleet.store.tally("tasks")["done"] - before, time.monotonic() - began
        alive = [[each for each in part if each.is_running()] for part in parts]
        spent = [(_cpu(part) - was) * 1000 / done for part, was in zip(alive, cpu, strict=True)]
        assert fleet.store.tally("tasks").get("queued"), "the queue ran dry"
        held, ours = statistics.mean(each[0] for each in turns), sum(spent) * done / took / 10 / os.cpu_count()
        print(
            f"{workers} x {concurrency}, {model_seconds * 1000:3.0f} ms model: {done / took:5.1f} tasks/s | "
            f"CPU ms a task: workers {spent[0]:.1f}, PostgreSQL {spent[1]:.1f}, model {spent[2]:.1f} | "
            f"cores busy {psutil.cpu_percent():.0f}% ({ours:.0f}% by this) | writers' turn held {held:.0%}, "
            f"{held * took * 1000 / done:.1f} ms a task, {statistics.mean(each[1] for each in turns):.1f} waiting | "
            f"{(query(_CONNECTIONS)[0][0]) / workers:.1f} connections and "
            f"{statistics.mean(each.memory_info().rss for each in parts[0]) / 1e6:.0f} MB a worker",
            flush=True,
        )
        return done / took


def start_times(postgres, workers, concurrency, tasks):
    """On idle workers, from just before the transaction that creates a task."""
    with warm_fleet(postgres, workers, concurrency, 0) as (fleet, model):
        running, asking = [], []
        for _ in range(tasks):
            began, asked = time.time(), len(model.asked)
            [task] = fleet.queue("Read the note")
            time.sleep(0.15)
            wait_until(lambda: not fleet.at_work())
            running.append(next(e.place.at for e in fleet.store.read(stream(task)) if e.kind == Moved.kind) - began)
            asking.append(model.asked[asked][0] - began)
    for name, times in (("is running", running), ("has its first request at the model", asking)):
        median, late, worst = statistics.median(times), statistics.quantiles(times, n=20)[-1], max(times)
        print(
            f"A queued task {name}: median {median * 1e3:.0f} ms, 95% {late * 1e3:.0f} ms, worst {worst * 1e3:.0f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", choices=("scaling", "start", "ceiling"))
    given = parser.parse_args()
    print(f"{os.cpu_count()} cores, {psutil.cpu_percent(1):.0f}% busy before the start.")
    with PostgresServer(synced=True) as postgres:
        if given.only in (None, "scaling"):
            one, four = (rate(postgres, workers, given.concurrency, 0.2, given.seconds) for workers in (1, 4))
            print(f"Four workers finish {four / one:.2f} times the tasks of one.")
        if given.only in (None, "start"):
            start_times(postgres, 4, given.concurrency, 100)
        for workers in (1, 2, 4) if given.only in (None, "ceiling") else ():
            rate(postgres, workers, given.concurrency, 0, given.seconds)


if __name__ == "__main__":
    main()
