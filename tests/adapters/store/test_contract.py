"""What every Store promises, whichever database is behind it."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from remit.kernel.errors import RemitError
from remit.kernel.ledger.events import Place
from remit.kernel.ledger.store import LEASE_SECONDS, Conflict, LeaseLost
from tests.adapters.store.notes import Filed, Noted, Text, note, texts

pytestmark = pytest.mark.usefixtures("each_store")


def acquire(store, **options):
    with store.transaction() as tx:
        return tx.acquire("task/a", **options)


def erase(store, *positions):
    with store.transaction() as tx:
        tx.erase(positions)


def test_events_come_back_as_they_were_appended(store, clock):
    note(store, "task/a", "one", "發票\r\n\x00😀")
    assert note(store, "task/b", "three") == [Place("task/b", 1, 3, clock.time)]
    assert texts(store.read("task/a")) == ["one", "發票\r\n\x00😀"]
    assert [recorded.place.id for recorded in store.read("task/a", after=1)] == ["a.2"]
    assert (store.version("task/a"), store.version("task/none"), store.position()) == (2, 0, 3)


def test_many_streams_and_positions_are_read_in_the_order_asked_for(store):
    for stream, text in [("a", "a1"), ("任務", "b1"), ("a", "a2")]:
        note(store, stream, text)
    assert texts(store.read_many(["任務", *map(str, range(40_000)), "a"])) == ["b1", "a1", "a2"]
    assert texts(store.at([3, 1, 3])) == ["a2", "a1", "a2"]
    assert store.read_many([]) == store.at([]) == []
    with pytest.raises(RemitError, match="no event at position 4"):
        store.at([4])


def test_following_pages_through_the_home_by_kind(store):
    note(store, "a", "1", "2")
    with store.transaction() as tx:
        tx.append("b", 0, [Filed(key="k"), Noted(body=Text(text="4"))])
    assert [recorded.place.position for recorded in store.follow(1, limit=2)] == [2, 3]
    assert texts(store.follow(1, limit=2, kinds={Noted.kind})) == ["2", "4"]


def test_a_conflict_undoes_the_whole_transaction_and_leaves_no_gap(store):
    note(store, "a", "first")
    with pytest.raises(Conflict), store.transaction() as tx:
        key = tx.put_payload(b"data")
        tx.append("b", 0, [Noted(payloads=(key,))])
        tx.append("a", 0, [Noted()])
    assert (store.read("b"), store.row("test.notes", "b"), store.payload(key)) == ([], None, None)
    assert note(store, "b", "second")[0].position == 2


def test_a_transaction_sees_its_own_writes_and_nobody_else_does(store):
    with store.transaction() as tx:
        tx.append("a", 0, [Noted()])
        tx.append("a", 1, [Noted()])
        assert (tx.version("a"), tx.row("test.notes", "a").data) == (2, {"count": 2})
        assert store.version("a") == 0


def test_an_append_that_failed_half_way_cannot_be_committed(store, monkeypatch):
    monkeypatch.setattr(Filed, "project", lambda *_: 1 / 0)
    with pytest.raises(RuntimeError, match="part of the way"), store.transaction() as tx, suppress(ZeroDivisionError):
        tx.append("a", 0, [Filed(key="k")])
    assert store.position() == 0


def test_a_transaction_cannot_be_nested_or_used_after_its_end(store):
    with store.transaction() as first, pytest.raises(RuntimeError, match="nested"):
        note(store, "a", "inner")
    with store.transaction(), pytest.raises(RuntimeError, match="ended"):
        first.append("a", 0, [Noted()])


def test_threads_take_turns(store):
    def count_on(_):
        with store.transaction() as tx:
            return tx.append("a", tx.version("a"), [Noted()])[0].position

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(count_on, range(60))) == list(range(1, 61))


def test_rows_are_filtered_ordered_and_paged(store):
    filed = [("b%", "g", "open"), ("ba", "g", "done"), ("a", "", "open"), ("B", "h", "open"), ("x", "", "")]
    with store.transaction() as tx:
        tx.append("a", 0, [Filed(key=key, group=group, status=status) for key, group, status in filed])
        tx.append("a", None, [Filed(key="x", status="gone"), Filed(key="b", view="test.other")])

    def keys(**options):
        return [row.key for row in store.rows("test.files", **options)]

    assert keys() == ["b%", "ba", "a", "B"]
    assert keys(newest_first=True, limit=2, offset=1) == ["a", "ba"]
    assert (keys(group=""), keys(group="g", status="open"), keys(status="done")) == (["a"], ["b%"], ["ba"])
    assert (keys(prefix="b"), keys(prefix="b%"), keys(prefix="_"), keys(limit=0)) == (["b%", "ba"], ["b%"], [], [])
    assert keys(prefix="\udcff") == []


def test_a_shared_payload_goes_with_the_last_event_that_uses_it(store):
    note(store, "a", "one", payload=b"shared")
    note(store, "b", "two", payload=b"shared")
    key = store.keyed(b"shared")
    erase(store, 1)
    assert store.payload(key) == b"shared"
    erase(store, 2)
    assert store.payload(key) is None
    note(store, "a", "again", payload=b"shared")
    assert store.payload(key) == b"shared"


@pytest.mark.parametrize("encrypted", [False, True])
@pytest.mark.parametrize("data", [b"", b"token=swordfish", b"\0aes-gcm\0only the look of it"])
def test_a_payload_reads_back_and_verifies_however_it_is_kept(store, data, encrypted):
    with store.transaction() as tx:
        key = tx.put_payload(data, encrypted=encrypted)
        tx.append("a", 0, [Noted(payloads=(key,))])
    assert store.payload(key) == data
    assert store.verify().problem is None


def test_payloads_and_events_never_stand_without_each_other(store):
    with store.transaction() as tx:
        key = tx.put_payload(b"unlisted")
    assert store.payload(key) is None
    with pytest.raises(RemitError, match="never stored"), store.transaction() as tx:
        tx.append("a", 0, [Noted(payloads=(key,))])


def test_an_erasure_is_recorded_once_and_keeps_the_envelope(store):
    note(store, "a", "secret", "kept")
    erase(store, 1, 99)
    erase(store, 1)
    assert texts(store.read("a")) == [None, "kept"]
    assert [recorded.event.positions for recorded in store.read("erasures")] == [(1,)]
    assert store.verify().erased == 1


def test_a_held_lease_is_not_given_out_again_until_it_runs_out(store, clock):
    first = acquire(store)
    clock.time += LEASE_SECONDS - 1
    with store.transaction(first) as tx:
        tx.renew(first)
    clock.time += LEASE_SECONDS - 1
    assert store.leased("task/a")
    assert acquire(store) is None
    clock.time += 2
    assert (store.leased("task/a"), store.holds(first)) == (False, True)
    assert acquire(store).epoch > first.epoch


def test_a_holder_that_was_taken_over_is_fenced_off(store):
    old, new = acquire(store), acquire(store, force=True)
    with pytest.raises(LeaseLost), store.transaction(old) as tx:
        tx.append("task/a", None, [Noted()])
    with store.transaction() as tx:
        tx.release(old)
        with pytest.raises(LeaseLost):
            tx.renew(old)
    assert (store.holds(old), store.holds(new), store.position()) == (False, True, 0)


def test_epochs_keep_rising_after_a_release(store):
    first = acquire(store)
    with store.transaction(first) as tx:
        tx.release(first)
    assert (store.holds(first), store.leased("task/a")) == (False, False)
    assert acquire(store).epoch > first.epoch


@pytest.mark.parametrize("seed", range(4))
def test_any_run_of_writes_matches_a_plain_list(store, seed):
    chance, expected = random.Random(seed), []
    for _ in range(40):
        pending = list(expected)
        with suppress(InterruptedError), store.transaction() as tx:
            for _ in range(chance.randint(1, 4)):
                live = [index for index, entry in enumerate(pending) if entry]
                if live and chance.random() < 0.35:
                    index = chance.choice(live)
                    tx.erase([index + 1])
                    pending[index] = None
                    pending.append(None)
                else:
                    text, data = str(chance.random()), bytes([chance.randrange(6)])
                    event = Noted(body=Text(text=text), payloads=(tx.put_payload(data),))
                    tx.append(chance.choice("abc"), None, [event])
                    pending.append((text, data))
            if chance.random() < 0.2:
                raise InterruptedError
            expected = pending
        kept = {data for data in (bytes([n]) for n in range(6)) if store.payload(store.keyed(data))}
        assert kept == {entry[1] for entry in expected if entry}
    bodies = [getattr(recorded.event, "body", None) for recorded in store.follow(0)]
    assert bodies == [entry and Text(text=entry[0]) for entry in expected]
    rows = store.rows("test.notes")
    store.rebuild()
    assert store.rows("test.notes") == rows
