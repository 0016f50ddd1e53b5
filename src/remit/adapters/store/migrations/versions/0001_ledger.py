"""The ledger, its payloads and projections, and leases."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None
# Names sort and compare by their bytes, whatever the language of a PostgreSQL database.
_NAME = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "events",
        Column("stream", _NAME, nullable=False),
        Column("version", Integer, nullable=False),
        Column("position", BigInteger().with_variant(Integer(), "sqlite"), primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        Column("kind", Text, nullable=False),
        Column("schema_version", Integer, nullable=False),
        Column("envelope", Text, nullable=False),
        Column("body", Text),
        Column("salt", LargeBinary),
        Column("body_hash", LargeBinary),
        Column("hash", LargeBinary, nullable=False),
    )
    op.create_index("events_by_stream", "events", ["stream", "version"], unique=True)
    op.create_table(
        "heads",
        Column("stream", _NAME, primary_key=True),
        Column("version", BigInteger, nullable=False),
        Column("hash", LargeBinary, nullable=False),
        Column("signature", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("payloads", Column("key", _NAME, primary_key=True), Column("data", LargeBinary, nullable=False))
    op.create_table(
        "payload_uses",
        Column("position", BigInteger, primary_key=True),
        Column("key", _NAME, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("payload_uses_by_key", "payload_uses", ["key"])
    op.create_table(
        "projections",
        Column("view", _NAME, primary_key=True),
        Column("key", _NAME, primary_key=True),
        Column("position", BigInteger, nullable=False),
        Column("group", _NAME, nullable=False),
        Column("status", _NAME, nullable=False),
        Column("data", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("projections_by_position", "projections", ["view", "position"])
    op.create_index("projections_by_group", "projections", ["view", "group", "position"])
    op.create_index("projections_by_status", "projections", ["view", "status", "position"])
    op.create_table(
        "leases",
        Column("name", _NAME, primary_key=True),
        Column("epoch", BigInteger, nullable=False),
        Column("holder", Text),
        Column("expires", Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("root_key", Column("fingerprint", Text, primary_key=True), sqlite_with_rowid=False)
