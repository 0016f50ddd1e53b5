"""Each key, and each secret, goes only to the server that it is meant for."""

import pytest

from remit import Assistant
from remit.kernel.labels import Sensitivity
from remit.kernel.task.events import Setup
from remit.testing import call
from tests.support.cast import add_expert
from tests.support.model_server import ModelServer

pytestmark = pytest.mark.anyio
ASK = call("ask_owner", question="Which?")


@pytest.fixture
def other(home, server, workspace, monkeypatch):
    """A provider's server, beside a file that names the owner's own and its key."""
    home.mkdir()
    (home / "config.toml").write_text(f'model = "large"\nbase_url = "{server.url}"\napi_key = "own-key-123"\n')
    monkeypatch.chdir(workspace)
    with ModelServer() as started:
        monkeypatch.setenv("OLLAMA_BASE_URL", started.url)
        monkeypatch.setenv("OLLAMA_API_KEY", "other-key-456")
        yield started


def keys_at(server):
    return {each.get("authorization", "").removeprefix("Bearer ") for each in server.headers}


@pytest.mark.parametrize("model", ["ollama:small", "Ollama:small"])
async def test_a_task_on_another_provider_is_not_carried_on_with_the_files_key(other, home, model):
    other.add(ASK, "Done.")
    with Assistant(home, model=model) as assistant:
        task = (await assistant.run("Pick")).task
    with Assistant(home) as assistant:
        assert (await assistant.answer(task, "Blue")).answer == "Done."
    assert keys_at(other) == {"other-key-456"}


@pytest.mark.parametrize(("model", "moves"), [("ollama:small", True), ("qwen3:4b", False), ("mistral", False)])
async def test_resuming_leaves_the_server_and_its_key_only_for_a_provider(other, home, server, model, moves):
    asked, key = (other, "other-key-456") if moves else (server, "own-key-123")
    asked.add("Done.")
    with Assistant(home) as assistant:
        task = (await assistant.run("Pick", detach=True)).task
        assert (await assistant.resume(task, model=model)).answer == "Done."
    assert keys_at(asked) == {key}


async def test_a_bare_name_that_is_also_a_providers_is_on_the_files_server(other, home, server):
    server.add("Done.")
    with Assistant(home, model="mistral") as assistant:
        assert (await assistant.run("Pick")).answer == "Done."


async def test_a_critic_on_an_experts_own_server_is_not_given_the_key(other, home, server, monkeypatch):
    add_expert(home, "abroad", f"model: small\nbase_url: {other.url}")
    monkeypatch.setenv("REMIT_CHECKS_CRITIC_MODEL", "judge")
    server.add(call("delegate", expert="abroad", task="Look"), "Done.")
    other.add("Seen.")
    with Assistant(home) as assistant:
        await assistant.run("Have it looked at")
    assert [each["model"] for each in other.side_requests] == ["judge"]
    assert (keys_at(other), keys_at(server)) == ({""}, {"own-key-123"})


async def test_the_ceiling_holds_for_a_servers_model_that_has_the_default_name(home, server, workspace):
    (workspace / "pay.csv").write_text("CANARY-pay")
    server.add(call("read_file", path="pay.csv"), "Done.")
    with Assistant(home, base_url=server.url, model_ceiling="private", secret_paths=["pay.csv"]) as assistant:
        await assistant.run("Sum pay.csv", workspace=workspace)
    assert len(server.requests) == 2 and b"CANARY" not in b"".join(server.bodies)


def test_the_ceiling_holds_for_a_server_behind_the_embedded_model(home, server):
    behind = {"fallback_model": "large", "fallback_base_url": server.url}
    with Assistant(home, model_ceiling="private") as assistant:
        services = assistant.services
        ceilings = [services.ceiling(services.model_for(Setup(model="local", **more))) for more in ({}, behind)]
    assert ceilings == [Sensitivity.SECRET, Sensitivity.PRIVATE]
