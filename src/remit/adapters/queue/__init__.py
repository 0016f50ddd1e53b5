"""Where queued tasks are taken from: the ledger's own rows on SQLite, and Procrastinate's jobs on PostgreSQL."""
