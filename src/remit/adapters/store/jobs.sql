-- What Remit keeps beside Procrastinate's tables. None of it is part of the ledger, and none needs a backup.

CREATE INDEX remit_jobs_by_task ON procrastinate_jobs (queueing_lock);

CREATE TABLE remit_workers (
    id bigint PRIMARY KEY REFERENCES procrastinate_workers ON DELETE CASCADE,
    started timestamptz NOT NULL DEFAULT now(),
    card jsonb NOT NULL
);

-- For each model, when its next request may go, and until when its provider has asked for none.
CREATE TABLE remit_paces (
    model text PRIMARY KEY,
    next_at double precision NOT NULL DEFAULT 0,
    held_until double precision NOT NULL DEFAULT 0
);
