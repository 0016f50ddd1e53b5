"""The queue's part in a PostgreSQL transaction."""

from collections.abc import Collection

from remit.adapters.store.postgres_server import Link
from remit.kernel.ledger.events import Row


def create(link: Link) -> None:
    """Runs in the transaction that makes the database."""


def before_commit(link: Link, rows: Collection[Row]) -> None:
    """Runs in each write transaction that put projection rows, with the last state of each."""
