"""Erases bodies from the ledger, and then their bytes from every file of the home.

The debt of clearing the files is recorded with the erasure itself, so after a crash `finish` pays it.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from remit.adapters.erasure.tracing import Entry, Trace, Why
from remit.adapters.keys import LEDGER_FILE
from remit.adapters.services import Services
from remit.kernel.gate import approvals
from remit.kernel.gate.approvals import Resolved, Standing
from remit.kernel.labels import OWNER
from remit.kernel.ledger.events import Event, Place, Row, Rows
from remit.kernel.ledger.store import Reader, Transaction
from remit.kernel.task import tree
from remit.kernel.task.events import Moved, Supplied, stream
from remit.kernel.task.status import Reason, Status, is_final

_PURGES = "purges"
_LARGEST_FILE = 50_000_000


class PurgeOwed(Event):
    kind = "purge.owed"

    def project(self, rows: Rows, place: Place) -> None:
        rows.put(Row(_PURGES, "owed", place.position))


class Purged(Event):
    kind = "purge.done"
    through: int
    """The position of the debt that it paid. One recorded since is still owed."""

    def project(self, rows: Rows, place: Place) -> None:
        if (owed := rows.row(_PURGES, "owed")) and owed.position <= self.through:
            rows.drop(_PURGES, "owed")


def erase(services: Services, traced: Trace) -> dict[Entry, Why]:
    """Erase all that the trace finds, including what was written since it was made, and clear the files."""
    erased: dict[Entry, Why] = {}
    # Twice: a task that had read the text just before the first erasure may have recorded it just after.
    for _ in range(2):
        with services.store.transaction() as ledger:
            traced.follow(ledger)
            new = {entry: why for entry, why in traced.doomed().items() if entry not in erased}
            for task in running(ledger, traced, new):
                interrupt(ledger, task)
            close(ledger, unfinished(ledger, new))
            wipe(ledger, [entry.position for entry in new])
        erased |= new
        finish(services)
    return erased


def running(ledger: Reader, traced: Trace, entries: Collection[Entry]) -> list[str]:
    """The tasks that some process has in memory, with the text."""
    return [task for task in traced.sharing(entries) if ledger.leased(stream(task))]


def unfinished(ledger: Reader, entries: Collection[Entry]) -> list[str]:
    """The tasks that could still go on, but would lose a part of their own work or request."""
    tasks = {each.task for each in entries if each.kind != Supplied.kind and ledger.row("tasks", each.task)}
    open_ones = (each for each in tasks if not is_final(*tree.standing(ledger, each)))
    # A proxy's stream is a log of another agent's calls, each of which stands alone.
    return sorted(each for each in open_ones if not tree.is_proxy(ledger, each))


def interrupt(ledger: Transaction, task: str) -> None:
    """The process that runs the task loses its lease, so it cannot write the text again."""
    if ledger.leased(stream(task)) and (lease := ledger.acquire(stream(task), force=True)):
        ledger.release(lease)
        if tree.standing(ledger, task)[0] is Status.RUNNING:
            ledger.append(stream(task), None, [Moved(status=Status.STOPPED, reason=Reason.INTERRUPTED)])


def close(ledger: Transaction, tasks: Collection[str]) -> None:
    """Cancel them and their children."""
    family = {member for task in tasks for member in tree.family(ledger, task)}
    for task in (each for each in family if not is_final(*tree.standing(ledger, each))):
        interrupt(ledger, task)
        ledger.append(stream(task), None, [Moved(label=OWNER, status=Status.STOPPED, reason=Reason.CANCELLED)])
    for row in _open_approvals(ledger):
        if row.data["task"] in family:
            ledger.append(approvals.stream(row.key), None, [Resolved(standing=Standing.VOID)])


def wipe(ledger: Transaction, positions: Collection[int]) -> None:
    """Erase these bodies. Call `finish` once the transaction has ended."""
    if not positions:
        return
    ledger.erase(positions)
    # Nobody can approve what they cannot read.
    for row in _open_approvals(ledger):
        if ledger.at([row.position])[0].body is None:
            ledger.append(approvals.stream(row.key), None, [Resolved(standing=Standing.VOID)])
    ledger.append(_PURGES, None, [PurgeOwed()])


def is_owed(ledger: Reader) -> bool:
    return ledger.row(_PURGES, "owed") is not None


def finish(services: Services) -> bool:
    """Clear erased bytes from indexes, caches and the database, if that is owed. It costs one query if not."""
    owed = services.store.row(_PURGES, "owed")
    if owed is None:
        return False
    clear_copies(services)
    services.store.purge()
    with services.store.transaction() as ledger:
        ledger.append(_PURGES, None, [Purged(through=owed.position)])
    return True


def clear_copies(services: Services) -> None:
    """Clear erased text from this machine's indexes and caches."""
    assert services.features, "Load the features first, or their erasers are skipped."
    services.journal.drop_cache()
    for feature in services.features:
        if feature.eraser:
            feature.eraser()


def copies_elsewhere(services: Services) -> list[str]:
    """Where erased text may stay because the ledger is in PostgreSQL."""
    if not services.store.url:
        return []
    original = services.home / LEDGER_FILE
    return [
        "The database server's write-ahead log until it is reused, and its archives, replicas and backups.",
        "Other machines' search indexes and undo snapshots, until `serve` or a worker runs there.",
        *([f"{original}, the ledger from before PostgreSQL. Delete it."] if original.exists() else []),
    ]


def files_holding(services: Services, traced: Trace) -> Iterator[Path]:
    """The home's other files that have the text, such as rules.md. They are the owner's to edit."""
    for path in sorted(services.home.rglob("*")):
        # Databases are cleared by `finish`, and closing one here would drop this process's locks on it.
        if path.name.startswith((LEDGER_FILE, "checkpoint")) or ".db" in path.name or "holders" in path.parts[-2:]:
            continue
        with suppress(FileNotFoundError):
            is_small = path.is_file() and path.stat().st_size <= _LARGEST_FILE
            if is_small and traced.finder.in_bytes(path.read_bytes()).whole:
                yield path


def _open_approvals(ledger: Transaction) -> list[Row]:
    return [row for each in (Standing.PENDING, Standing.APPROVED) for row in ledger.rows("approvals", status=each)]
