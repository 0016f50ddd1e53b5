"""A restore under a `serve` or a worker that is in the middle of a task."""

import threading

import pytest

from tests.support.command import wait_until
from tests.support.model_server import call


@pytest.mark.sqlite
def test_the_running_process_stops_and_its_task_has_no_further_effect(each_store, remit, server, workspace):
    release = threading.Event()

    def late(_):
        release.wait(120)
        return call("write_file", path="late.txt", content="x")

    server.add(late, "Done.")
    task = remit.json("run", "Write late.txt", "--detach")["task"]
    process = remit.start(*(["serve", "--port", "0"] if each_store == "sqlite" else ["worker"]))
    try:
        wait_until(lambda: server.requests)
        done = remit.json("restore", remit.json("backup")["path"])
    finally:
        release.set()
    ended = remit.finish(process)

    assert (ended.code, "restored from a backup" in ended.err.splitlines()[-1]) == (1, True)
    assert (done["unfinished_tasks"], (workspace / "late.txt").exists()) == ([task], False)
    assert remit.json("verify")["ok"]
