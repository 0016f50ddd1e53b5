"""Restoring into a PostgreSQL database that is already some home's."""

import pytest

from remit import Assistant
from remit.app.restoring import back_up, restore
from remit.kernel.errors import RemitError

pytestmark = pytest.mark.sqlite


def backup_of(home):
    with Assistant(home) as assistant:
        return back_up(assistant).path


def test_the_backup_of_another_home_is_refused_and_leaves_no_key_in_the_way(tmp_path, database_url, monkeypatch):
    wrong = backup_of(tmp_path / "stranger")
    monkeypatch.setenv("REMIT_DATABASE_URL", database_url)
    right = backup_of(tmp_path / "first")

    with pytest.raises(RemitError, match=r"Nothing was restored.*empty database"):
        restore(tmp_path / "new", wrong)
    assert restore(tmp_path / "new", right).paused


def test_a_restore_says_what_other_machines_must_do(remit, home, database_url, monkeypatch):
    monkeypatch.setenv("REMIT_DATABASE_URL", database_url)
    assert "remit verify --new-checkpoint" in remit("restore", backup_of(home)).out
