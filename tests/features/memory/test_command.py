import json

from tests.support.memory import files_with


def test_a_fact_is_remembered_superseded_and_forgotten(remit, home):
    remit("remember", "I live in Leeds", "--key", "home", "--valid-from", "1 March 2020")
    porto = remit("remember", "I moved to Porto", "--key", "home", "--valid-from", "2024-05-01").json["id"]
    then = remit.json("memory", "search", "where do I live", "--as-of", "2024-04-30")
    assert then["text"] == "[2020-03-01]\nhome: I live in Leeds"
    preview = remit("forget", porto[:8])
    assert (preview.code, "I moved to Porto" in preview.out, bool(files_with(home, "to Porto"))) == (3, True, True)
    assert remit.json("forget", porto, "--yes")["erased"]
    assert (files_with(home, "to Porto"), remit("verify").code) == ([], 0)


def test_records_are_imported_searched_accepted_and_exported_to_another_home(remit, workspace, tmp_path):
    (workspace / "in.jsonl").write_text('{"id": "D1:1", "text": "The boiler is new."}\noops\n')
    imported = remit("memory", "import", "in.jsonl")
    assert (imported.code, "line 2" in imported.err) == (1, True)
    assert [each["id"] for each in remit.json("memory", "review")] == ["D1:1"]
    assert remit("memory", "accept", "D1:1").code == 0
    answers = map(json.loads, remit("memory", "search", "-", stdin="boiler\n\nsubmarine\n").out.splitlines())
    assert [[(hit["id"], hit["status"]) for hit in each["hits"]] for each in answers] == [[("D1:1", "active")], [], []]
    (workspace / "out.jsonl").write_text(remit("memory", "export", "--format", "jsonl").out)
    other = {"REMIT_HOME": str(tmp_path / "other"), "REMIT_DATABASE_URL": ""}
    assert remit.json("memory", "import", "out.jsonl", **other)["imported"] == 1
