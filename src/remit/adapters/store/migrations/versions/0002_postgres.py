"""PostgreSQL's queue, and its planner's distance from text.

On SQLite only the stamp changes. It shuts out earlier releases, which would run a tool that is in shadow for real, and
write to a ledger that was moved.
"""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    from remit.adapters.store import jobs

    op.execute("ALTER TABLE events ALTER body SET STATISTICS 0")
    op.execute("ALTER TABLE payloads ALTER data SET STATISTICS 0")
    if connection.exec_driver_sql("SELECT to_regclass('procrastinate_jobs')").scalar() is None:
        jobs.create(connection.connection.driver_connection)  # type: ignore[arg-type]
