import socket

import pytest

from remit.app.health import examine
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.anyio


async def findings(assistant):
    return {each["id"]: each for each in await examine(assistant, probe=False)}


async def test_doctor_names_the_store_and_warns_where_a_commit_is_not_durable(each_store, open_assistant):
    found = await findings(open_assistant())

    store = found["store"]
    if each_store == "sqlite":
        assert store["status"] == "ok" and store["detail"].startswith("SQLite 3.")
        assert "journal_mode wal, synchronous full" in store["detail"]
    else:
        assert store["status"] == "warning" and store["detail"].startswith("PostgreSQL 1")
        assert "fsync off, full_page_writes on, synchronous_commit on" in store["detail"]
        assert store["detail"].endswith("Turn fsync on.") and PASSWORD not in str(found)


def test_a_database_that_is_down_is_a_finding_with_no_password(remit):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://remit:{PASSWORD}@127.0.0.1:{closed.getsockname()[1]}/remit"
        ran = remit("doctor", "--json", REMIT_DATABASE_URL=url)

    assert (ran.code, [(each["id"], each["status"]) for each in ran.json]) == (1, [("store", "failed")])
    assert "Start its server" in ran.out and PASSWORD not in ran.out + ran.err
