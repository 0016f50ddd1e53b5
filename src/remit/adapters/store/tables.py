"""The schema. A change here needs a migration, a new `schema.REVISION`, and the statements compiled again."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# Only a key declared as INTEGER is SQLite's own row id, which needs no index beside the table.
_POSITION = BigInteger().with_variant(Integer(), "sqlite")
# Names sort and compare by their bytes, whatever the language of a PostgreSQL database.
_NAME = Text().with_variant(Text(collation="C"), "postgresql")

events = Table(
    "events",
    metadata,
    Column("stream", _NAME, nullable=False),
    Column("version", Integer, nullable=False),
    Column("position", _POSITION, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("schema_version", Integer, nullable=False),
    Column("envelope", Text, nullable=False),
    Column("body", Text),
    Column("salt", LargeBinary),
    Column("body_hash", LargeBinary),
    Column("hash", LargeBinary, nullable=False),
    Index("events_by_stream", "stream", "version", unique=True),
)

heads = Table(
    "heads",
    metadata,
    Column("stream", _NAME, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("signature", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

payloads = Table(
    "payloads",
    metadata,
    Column("key", _NAME, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

payload_uses = Table(
    "payload_uses",
    metadata,
    Column("position", BigInteger, primary_key=True),
    Column("key", _NAME, primary_key=True),
    Index("payload_uses_by_key", "key"),
    sqlite_with_rowid=False,
)

projections = Table(
    "projections",
    metadata,
    Column("view", _NAME, primary_key=True),
    Column("key", _NAME, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("group", _NAME, nullable=False),
    Column("status", _NAME, nullable=False),
    Column("data", Text, nullable=False),
    Index("projections_by_position", "view", "position"),
    Index("projections_by_group", "view", "group", "position"),
    Index("projections_by_status", "view", "status", "position"),
    sqlite_with_rowid=False,
)

leases = Table(
    "leases",
    metadata,
    Column("name", _NAME, primary_key=True),
    Column("epoch", BigInteger, nullable=False),
    Column("holder", Text),
    Column("expires", Double, nullable=False),
    sqlite_with_rowid=False,
)

root_key = Table("root_key", metadata, Column("fingerprint", Text, primary_key=True), sqlite_with_rowid=False)
