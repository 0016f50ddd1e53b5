"""Backups, and what a restore promises: nothing lost, nothing done twice unasked, and no harm from a bad file."""

import json
import random
import shutil
import sqlite3
import threading
import tomllib
import zipfile
from contextlib import closing

import anyio
import pytest

from remit import Assistant, tool
from remit.adapters.backup.archive import write_archive
from remit.adapters.store.fence import Fenced
from remit.adapters.store.schema import KEPT_TABLES
from remit.app.restoring import back_up, restore
from remit.features.access import credentials
from remit.features.backups import last_backup
from remit.features.memory import forgetting, keeping
from remit.features.memory.searching import Search
from remit.kernel.errors import RemitError, UsageError
from remit.kernel.gate.grants import is_paused, live_grants
from remit.kernel.task.events import Said, Text
from remit.testing import ScriptedModel, call
from tests.support.duties import HOUR, desk  # noqa: F401
from tests.support.outside import BOB, Outside, send, told

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite]
MAIL_BOB = f"Mail {BOB}"


def contents(home):
    """Reading a database's log makes and removes its files, so those are left out."""
    files = (each for each in home.rglob("*") if each.is_file() and not each.name.endswith(("-wal", "-shm")))
    return {each: each.read_bytes() for each in files}


def requests(home):
    with Assistant(home) as assistant:
        assert assistant.verify().problem is None
        return [each["request"] for each in assistant.tasks()]


@pytest.fixture
async def saved(open_assistant):
    """A backup of a home with one task and a secret."""
    with Assistant(open_assistant().services.home, model=ScriptedModel("Done.")) as assistant:
        await assistant.run("第一")
        assistant.services.vault.set("TOKEN", "made-up-value")
        (assistant.services.home / "rules.md").write_text("- Be brief.\n")
        return back_up(assistant).path


async def test_a_restore_goes_back_keeps_the_present_and_pauses(each_store, saved, open_assistant, home):
    await open_assistant("Done.").run("second")
    (home / "rules.md").write_text("- Be long.\n")
    (home / "notes.txt").write_text("new")

    done = restore(home, saved)

    assert requests(home) == ["第一"]
    assert is_paused(open_assistant().services.store)
    assert ((home / "rules.md").read_text(), done.other_files) == ("- Be brief.\n", ["notes.txt"])
    assert done.overwritten_files == ["rules.md"]
    assert [each for each in (saved, saved.parent, done.kept) if each.stat().st_mode & 0o077] == []
    restore(home, done.kept)
    assert (requests(home), (home / "rules.md").read_text()) == (["second", "第一"], "- Be long.\n")


@pytest.mark.parametrize("onto", ["sqlite", "postgres"])
async def test_a_backup_of_either_store_restores_onto_a_new_machine(
    each_store, saved, onto, postgres, tmp_path, monkeypatch
):
    monkeypatch.setenv("REMIT_DATABASE_URL", postgres.new_database() if onto == "postgres" else "")
    done = restore(tmp_path / "new", saved.parent)
    assert (done.kept, done.dropped_events, requests(tmp_path / "new")) == (None, None, ["第一"])
    with Assistant(tmp_path / "new") as assistant:
        assert assistant.services.vault.get("TOKEN") == "made-up-value"
        assert last_backup(assistant.services.store) == pytest.approx(saved.stat().st_mtime, abs=60)
    assert [each for each in (tmp_path / "new").rglob("*") if each.stat().st_mode & 0o077] == []


async def test_a_backup_made_while_others_write_verifies(each_store, open_assistant, tmp_path, monkeypatch):
    writer, stop, begun = open_assistant().services.store, threading.Event(), threading.Event()

    def write():
        while not stop.is_set():
            with writer.transaction() as ledger:
                key = ledger.put_payload(str(ledger.position()).encode())
                ledger.append(f"notes/{ledger.position() % 7}", None, [Said(payloads=(key,), body=Text(text="x"))])
            begun.set()
            stop.wait(0.0005)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        begun.wait()
        made = [back_up(open_assistant()) for _ in range(3)]
    finally:
        stop.set()
        thread.join()
    monkeypatch.delenv("REMIT_DATABASE_URL", raising=False)
    sizes = [restore(tmp_path / f"new{number}", each.path).events for number, each in enumerate(made)]
    assert sizes == sorted(set(sizes))


async def test_open_approvals_are_void_even_those_already_given(each_store, open_assistant, home):
    outside = Outside()
    before = open_assistant(send(), send(), "Sent.", tools=outside.tools)
    pending, given = await before.run(MAIL_BOB), await before.run(MAIL_BOB)
    before.decide([given.approvals[0].id], approve=True)
    saved = back_up(before).path
    await before.resume(given.task)

    done = restore(home, saved)

    assert sorted(done.void_approvals) == sorted(each.approvals[0].id for each in (pending, given))
    assert [(each["tool"], each["targets"]) for each in done.later_effects] == [("send", [BOB])]
    after = open_assistant(tools=outside.tools)
    assert after.approvals() == []
    with pytest.raises(RemitError, match="void"):
        await after.approve(pending.approvals[0].id)
    after.unpause()
    assert (await after.resume(given.task)).status == "waiting"
    assert outside.effects == [("send", BOB)]


async def test_a_task_that_was_queued_asks_before_an_outside_effect_wherever_it_is_restored(open_assistant, tmp_path):
    outside = Outside()
    before = open_assistant(tools=outside.tools)
    queued = await before.run(MAIL_BOB, allow=["send"], detach=True)
    assert restore(tmp_path / "new", back_up(before).path).unfinished_tasks == [queued.task]

    model = ScriptedModel(call("write_file", path="a.txt", content="x"), send(), "Sent.", send(), "Sent.")
    with Assistant(tmp_path / "new", model=model, tools=outside.tools) as after:
        after.unpause()
        [held] = (await after.resume(queued.task)).approvals
        assert (held.tool, outside.effects) == ("send", [])
        assert "restored from a backup" in held.reason
        assert (await after.approve(held.id)).status == "done"
        assert (await after.run(MAIL_BOB, allow=["send"])).status == "done"
    assert len(outside.effects) == 2


async def test_a_task_that_is_known_to_have_gone_on_asks_before_it_changes_files(open_assistant, home, workspace):
    write = call("write_file", path="a.txt", content="x")
    before = open_assistant(write, "Done.")
    queued = await before.run("Write a.txt", detach=True)
    saved = back_up(before).path
    await before.resume(queued.task)
    (workspace / "a.txt").unlink()
    restore(home, saved)
    after = open_assistant(write)
    after.unpause()
    assert (await after.resume(queued.task)).status == "waiting"
    assert not (workspace / "a.txt").exists()


async def test_a_duty_asks_in_its_first_run_after_a_restore_and_then_no_more(desk, home):  # noqa: F811
    outside = Outside()
    at = desk(*[send(), "Sent."] * 3, tools=outside.tools)
    at.add("report", "every: 1h\nallow: [send]", MAIL_BOB)
    saved = back_up(at.assistant).path
    assert await at.tick() == [("report", "done")]
    restore(home, saved)
    at.restart()
    assert await at.tick() == []
    at.assistant.unpause()
    await at.tick()
    assert (at.shown("report")["status"], len(outside.effects)) == ("waiting", 1)
    await at.assistant.approve(at.assistant.approvals()[0].id)
    assert await at.tick(HOUR) == [("report", "done")]
    assert len(outside.effects) == 3


async def test_what_was_revoked_or_used_up_since_stays_so(open_assistant, home):
    before = open_assistant(send(), "Sent.", tools=Outside().tools)
    store = before.services.store
    kept, revoked, _ = before.grant("invite"), before.grant("delete"), before.grant("send", BOB, uses=1)
    token, secret = credentials.new_token(store, "script", ["read"])
    saved = back_up(before).path
    before.revoke(revoked)
    credentials.end(store, token)
    assert (await before.run(MAIL_BOB)).status == "done"
    restore(home, saved)
    store = open_assistant().services.store
    assert [each.id for each in live_grants(store, store.now())] == [kept]
    assert credentials.recognise(store, credentials.Sort.TOKEN, secret) is None


async def test_a_restore_says_when_it_brings_forgotten_text_back(open_assistant, home):
    before = open_assistant()
    keeping.remember(before.services, "The safe opens with 4471")
    saved = back_up(before).path
    forgetting.forget(before.services, forgetting.of_text(before.services, "safe opens"))
    assert restore(home, saved).erased_events_back == 1
    assert "4471" in Search(open_assistant().services).find("safe", 200).text


async def test_a_running_task_prepares_no_effect_after_a_restore(each_store, open_assistant, home):
    outside, saved = Outside(), []

    @tool(risk="R1")
    async def look() -> str:
        """Look around."""
        await anyio.sleep(0.3)
        saved.append(back_up(open_assistant()).path)
        restore(home, saved[0])
        open_assistant().unpause()
        return "Nothing."

    running = open_assistant(call("look"), send(), "Sent.", tools=[look, *outside.tools])
    with pytest.raises(Fenced, match="restored"):
        await running.run(MAIL_BOB, allow=["send"])
    with pytest.raises(Fenced, match="restored"):
        running.grant("send")
    store = open_assistant().services.store
    assert store.follow(store.row("backups", "restored").position)[-1].kind == "home.paused"
    assert (outside.effects, running.services.store.is_current(), store.is_current()) == ([], False, True)


async def test_a_damaged_or_cut_backup_changes_nothing(saved, home, tmp_path):
    whole, before, chance = saved.read_bytes(), contents(home), random.Random(12)
    with zipfile.ZipFile(saved) as packed:
        # Other bytes of a ZIP, such as its dates, mean nothing.
        members = [each for each in packed.infolist()[1:] if each.compress_size > 40]
    flipped = [each.header_offset + 50 + len(each.filename) + chance.randrange(20) for each in members * 3]
    bad = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in flipped]
    for data in [b"", b"not a backup", whole[:-1], *(whole[: chance.randrange(len(whole))] for _ in range(10)), *bad]:
        (tmp_path / "bad.zip").write_bytes(data)
        with pytest.raises(RemitError, match=r"damaged|key"):
            restore(home, tmp_path / "bad.zip")
    assert contents(home) == before


def repacked(saved, change):
    with zipfile.ZipFile(saved) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    with zipfile.ZipFile(saved.with_name("edited.zip"), "w") as edited:
        for name, data in members.items():
            edited.writestr(name, change(name, data))
    return saved.with_name("edited.zip")


@pytest.mark.parametrize(
    ("member", "old", "new", "words"),
    [
        ("files/rules.md", b"brief", b"BRIEF", "rules.md was edited"),
        ("manifest.json", b'"made": 1', b'"made": 2', "manifest was edited"),
        ("manifest.json", b'"format": 1', b'"format": 2', "newer Remit"),
        ("manifest.json", b'"revision": "0', b'"revision": "9', "newer Remit"),
    ],
)
async def test_an_edited_or_newer_backup_changes_nothing(saved, home, member, old, new, words):
    before = contents(home)
    with pytest.raises(RemitError, match=words):
        restore(home, repacked(saved, lambda name, data: data.replace(old, new) if name == member else data))
    assert contents(home) == before


async def test_a_backup_of_a_tampered_ledger_says_so_and_is_restored_only_on_request(saved, home, tmp_path):
    shutil.copytree(home, tmp_path / "copy")
    with closing(sqlite3.connect(tmp_path / "copy" / "remit.db")) as database, database:
        database.execute("""UPDATE events SET body = '{"text":"forged"}' WHERE kind = 'task.said'""")
    with Assistant(tmp_path / "copy") as tampered:
        made = back_up(tampered)
    assert "edited body" in made.problem
    with pytest.raises(RemitError, match="does not verify"):
        restore(home, made.path)
    assert requests(home) == ["第一"]
    assert restore(tmp_path / "new", made.path, verified=False).events
    restore(tmp_path / "copy", saved)
    assert requests(tmp_path / "copy") == ["第一"]


async def test_a_backup_with_events_of_a_later_release_is_refused(saved, open_assistant, home, monkeypatch):
    monkeypatch.setattr("remit.kernel.ledger.events._KINDS", {})
    with pytest.raises(RemitError, match="newer Remit"):
        restore(home, saved)
    monkeypatch.undo()


async def test_no_member_is_written_outside_the_home(open_assistant, home, tmp_path, monkeypatch):
    store, path = open_assistant().services.store, tmp_path / "climbs.zip"
    (tmp_path / "outside").write_text("x")
    with monkeypatch.context() as patch:
        patch.setattr("remit.adapters.backup.archive.own_files", lambda _: ["../outside"])
        patch.setattr("remit.adapters.backup.archive.is_own_file", lambda _: True)
        write_archive(path, home, store.keys, "0001", dict.fromkeys(KEPT_TABLES, ()))
    with pytest.raises(RemitError, match="would write to"):
        restore(home, path)


@pytest.mark.parametrize("broken", ["remit.db", "key", "checkpoint"])
async def test_a_home_that_no_longer_opens_is_kept_as_it_lies(saved, home, tmp_path, broken):
    copy = tmp_path / "copy"
    restore(copy, saved)
    (copy / broken).write_bytes(b"garbage" * 1000)
    done = restore(copy, saved)
    assert requests(copy) == ["第一"]
    assert broken == "checkpoint" or (done.kept / broken).read_bytes() == b"garbage" * 1000


async def test_another_home_gives_way_and_is_kept_with_its_own_key(saved, tmp_path):
    with Assistant(tmp_path / "other", model=ScriptedModel("Done.")) as other:
        await other.run("other's")
    done = restore(tmp_path / "other", saved)
    assert requests(tmp_path / "other") == ["第一"]
    restore(tmp_path / "other", done.kept)
    assert requests(tmp_path / "other") == ["other's"]


async def test_a_key_that_is_kept_elsewhere_is_not_packed_and_is_needed(saved, home, tmp_path, monkeypatch):
    monkeypatch.setenv("REMIT_KEY", key := (home / "key").read_text())
    with Assistant(home) as assistant:
        made = back_up(assistant)
    assert "key" not in zipfile.ZipFile(made.path).namelist()
    for value, words in (("", "holds no key"), ("ab" * 32, "is not the one")):
        monkeypatch.setenv("REMIT_KEY", value)
        with pytest.raises(RemitError, match=words):
            restore(tmp_path / "new", made.path)
    monkeypatch.setenv("REMIT_KEY", key)
    restore(tmp_path / "new", made.path)
    assert (requests(tmp_path / "new"), (tmp_path / "new" / "key").exists()) == (["第一"], False)


async def test_a_drill_never_reaches_the_database_that_the_backup_names(home, database_url, tmp_path):
    home.mkdir()
    config = f"max_steps = 7\r\ndatabase_url = {json.dumps(database_url)}\r\n[backups]\r\nfolder = 'kept'\r\n"
    (home / "config.toml").write_text(config, encoding="utf-8-sig", newline="")
    with Assistant(home) as live:
        saved = back_up(live).path
        restore(tmp_path / "drill", saved)
        assert (saved.parent, is_paused(live.services.store)) == (tmp_path / "kept", False)
    settings = tomllib.loads((tmp_path / "drill" / "config.toml").read_text())
    assert settings == {"max_steps": 7, "backups": {"folder": "kept"}}


async def test_a_place_inside_the_home_or_on_a_file_is_refused(open_assistant, home, tmp_path):
    assistant = open_assistant()
    (tmp_path / "link").symlink_to(home)
    (tmp_path / "taken.zip").write_text("mine")
    for place in (home, home / "a" / "b.zip", tmp_path / "link" / "b.zip", tmp_path / "taken.zip"):
        with pytest.raises(UsageError, match=r"inside the home|already exists"):
            back_up(assistant, place)
    assert (tmp_path / "taken.zip").read_text() == "mine"


@pytest.mark.parametrize("name", ["saved", "Saved.ZIP"])
async def test_a_backup_in_a_workspace_is_hidden_from_tasks(open_assistant, workspace, name):
    path = back_up(open_assistant(), workspace / name).path.relative_to(workspace)
    (workspace / "other.zip").write_text("an ordinary file")
    reader = open_assistant(call("read_file", path=str(path)), "Done.")
    await reader.run("Read it")
    assert "which tools never open" in told(reader)
    runner = open_assistant(call("run_command", command=f"cat other.zip; grep -c -a manifest {path}"), "Done.")
    await runner.run("Read it")
    assert told(runner).endswith("an ordinary file0")
