from contextlib import closing

import pytest

from remit.adapters.store.sql import open_store


class Clock:
    time = 1_700_000_000.25

    def __call__(self):
        return self.time


@pytest.fixture(autouse=True)
def no_key_from_the_environment(monkeypatch):
    monkeypatch.delenv("REMIT_KEY", raising=False)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def store(home, clock):
    """Whatever a test does through it, the ledger verifies afterwards."""
    with closing(open_store(home, clock=clock)) as opened:
        yield opened
        assert opened.verify().problem is None
