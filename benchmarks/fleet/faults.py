"""Runs tasks with effects on workers that are killed and frozen, on a database that crashes, and counts the harm.

    python -m benchmarks.fleet.faults [--tasks 1000] [--workers 4] [--seed 0]

Each task makes two payments through an MCP server. A payment is not idempotent, and the server's own log counts them.
The scripted model sends a payment again whenever it is not told that it was made. A fault comes each time a further
share of the payments is made: `kill -9` and a new worker, SIGSTOP for longer than a lease, or a crash of PostgreSQL.
Afterwards a scripted owner settles each unknown effect by the server's log, and the tasks are run to their end.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import anyio

from benchmarks.fleet.rig import Fleet, Model
from remit.kernel.task.recover import HAPPENED
from remit.testing import call
from tests.support.command import wait_until
from tests.support.mcp_mock import Mock, tool
from tests.support.postgres import PostgresServer

FAULTS = ("kill -9", "SIGSTOP", "database crash")
_STALLED_SECONDS = 180


def pay_twice(words, results):
    made = sum("pay ran with" in each or HAPPENED in each for each in results)
    return call("bank__pay", invoice=re.findall(r"inv-\w+", words)[made]) if made < 2 else "Paid."


class Saboteur:
    def __init__(self, fleet, postgres, seed, arguments):
        self.fleet, self.postgres, self.arguments = fleet, postgres, arguments
        self.draw, self.struck, self.frozen = random.Random(seed), Counter(), {}

    def strike(self, fault):
        awake = [each for each in self.fleet.processes if each.poll() is None and each not in self.frozen]
        # A worker that is still starting holds nothing, so a fault then would test nothing.
        working = [each for each in awake if self.fleet.has_started(each)]
        if fault == "database crash" and working == awake:
            self.postgres.restart("immediate")
        elif fault == "kill -9" and working:
            (victim := self.draw.choice(working)).kill()
            victim.wait()
            self.fleet.start(*self.arguments)
        elif fault == "SIGSTOP" and working:
            (victim := self.draw.choice(working)).send_signal(signal.SIGSTOP)
            self.frozen[victim] = time.monotonic() + self.fleet.store.lease_seconds * self.draw.uniform(1.2, 2)
        else:
            return False
        self.struck[fault] += 1
        return True

    def thaw(self):
        for process in [each for each, until in self.frozen.items() if time.monotonic() > until]:
            process.send_signal(signal.SIGCONT)
            del self.frozen[process]


def _run_under_faults(fleet, saboteur, bank, tasks, rounds):
    faults = [fault for _ in range(rounds) for fault in saboteur.draw.sample(FAULTS, 3)]
    every, position, moved_at = 2 * tasks / (len(faults) + 2), 0, time.monotonic()
    while fleet.at_work() or saboteur.frozen:
        saboteur.thaw()
        if faults and len(bank.calls) >= every * (saboteur.struck.total() + 1) and saboteur.strike(faults[0]):
            del faults[0]
        if position != (position := fleet.store.position()):
            moved_at = time.monotonic()
        if time.monotonic() - moved_at > _STALLED_SECONDS:
            return
        time.sleep(0.1)


def _payments(bank):
    return Counter(arguments["invoice"] for _, arguments in bank.calls)


def run(folder, postgres, url, *, tasks, workers, rounds, seed=0, lease=4):
    """The figures, by name. Those that start with `wrong:` must be 0."""
    with Model(pay_twice, 0.05) as model, Fleet(folder, url, model, lease_seconds=lease) as fleet:
        bank = anyio.run(Mock(folder / "bank", tool("pay", "invoice")).pin, fleet.owner, "bank")
        saboteur = Saboteur(fleet, postgres, seed, ("--concurrency", 4))
        for _ in range(workers):
            fleet.start(*saboteur.arguments)
        fleet.wait_for_workers(workers)
        began, ids = time.monotonic(), []
        for number in range(tasks):
            ids += fleet.queue(f"Pay the invoices inv-{number}a and inv-{number}b", allow=["bank__pay"])
        _run_under_faults(fleet, saboteur, bank, tasks, rounds)
        seconds, results = time.monotonic() - began, [fleet.owner.result(task) for task in ids]
        unknown = [each for each in results if each.status == "waiting" and each.unknown]
        done, paid, happened = sum(each.status == "done" for each in results), _payments(bank), 0
        ended_short = sum(each.status in ("failed", "stopped") and each.stop != "interrupted" for each in results)
        for each in unknown:
            happened += (was_paid := each.unknown[0].arguments["invoice"] in paid)
            anyio.run(lambda each=each, was=was_paid: fleet.owner.settle(each.task, happened=was, detach=True))
        wait_until(lambda: not fleet.at_work(), _STALLED_SECONDS)
        paid = _payments(bank)
        return dict(saboteur.struck) | {
            "seconds": round(seconds),
            "done": done,
            "waiting on a named unknown effect": len(unknown),
            "of which the payment had been made": happened,
            "payments once those were settled": paid.total(),
            "wrong: failed or stopped": ended_short,
            "wrong: neither ended nor waiting on an unknown effect": tasks - done - ended_short - len(unknown),
            "wrong: repeated payments": paid.total() - len(paid),
            "wrong: missing payments": 2 * tasks - len(paid),
            "wrong: workers that exited by themselves": sum(each.poll() not in (None, -9) for each in fleet.processes),
            "wrong: tracebacks": fleet.logs().count("Traceback"),
            "wrong: verify fails": int(fleet.owner.verify().problem is not None),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=10, help="how many times each kind of fault strikes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lease", type=float, default=4, help="in seconds")
    parser.add_argument("--keep", type=Path, help="a new folder for the homes and logs")
    given = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as name, PostgresServer() as postgres:
        figures = run((given.pop("keep") or Path(name)).resolve(), postgres, postgres.new_database(), **given)
    for figure, value in figures.items():
        print(f"{value:>6,}  {figure}")
    sys.exit(any(value for figure, value in figures.items() if figure.startswith("wrong")))


if __name__ == "__main__":
    main()
