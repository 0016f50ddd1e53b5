import pytest

from remit.adapters.durations import parse_duration
from remit.adapters.settings import load_settings
from remit.kernel.errors import UsageError


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


def test_flags_beat_variables_which_beat_the_file(home, config, monkeypatch):
    config.write_text('model = "file"\nmax_steps = 1\nretries = 1')
    monkeypatch.setenv("REMIT_MODEL", "variable")
    monkeypatch.setenv("REMIT_MAX_STEPS", "2")

    settings = load_settings(home, {"model": "flag", "base_url": None})

    assert (settings.model, settings.max_steps, settings.retries) == ("flag", 2, 1)


def test_the_file_s_server_and_key_are_not_used_for_another_provider(home, config):
    config.write_text('model = "mine"\nbase_url = "http://localhost:1/v1"\napi_key = "for-my-server"')

    assert load_settings(home, {"model": "other"}).api_key == "for-my-server"
    settings = load_settings(home, {"model": "anthropic:some"})
    assert (settings.base_url, settings.api_key) == (None, None)


def test_a_wrong_length_of_time_names_its_setting(home, config):
    config.write_text('approval_expiry = ""')

    with pytest.raises(UsageError, match="approval_expiry"):
        load_settings(home, {})


@pytest.mark.sqlite
def test_a_login_is_given_only_to_the_address_that_it_was_written_in(home):
    settings = load_settings(home, {"base_url": "https://me:p%40ss:word@example.com/v1"})

    assert settings.with_login("https://example.com/v1") == settings.base_url
    assert settings.with_login("https://example.org/v1") == "https://example.org/v1"
    assert settings.with_login(None) is None
    assert settings.url_passwords == {"base_url": "p@ss:word"}


def test_a_file_saved_on_windows_reads_the_same(home, config):
    config.write_bytes('\ufeff# 設定\r\n\r\nmodel = "ollama:模型"\r\n'.encode())

    assert load_settings(home, {}).model == "ollama:模型"


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('modle = "x"', "Did you mean 'model'"),
        ('Base-URL = "x"', "Did you mean 'base_url'"),
        ("[modell]\nname = 1", "Did you mean 'model'"),
        ("model = ollama", "line 1"),
        ("max_steps = 0", "max_steps in .*config.toml is wrong"),
        ('approval_expiry = "soon"', "not a length of time"),
    ],
)
def test_a_mistake_in_the_file_names_its_cause(home, config, written, message):
    config.write_text(written)

    with pytest.raises(UsageError, match=message):
        load_settings(home, {})


def test_a_wrong_variable_is_named(home, monkeypatch):
    monkeypatch.setenv("REMIT_CONTEXT_TOKENS", "many")

    with pytest.raises(UsageError, match="REMIT_CONTEXT_TOKENS is wrong"):
        load_settings(home, {})


@pytest.mark.parametrize(
    ("text", "seconds"), [("7d", 604_800), (" 1H30m", 5400), ("1.5 hours", 5400), ("3天", 259_200)]
)
def test_lengths_of_time_as_people_type_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "7", "-1d", "0s", "1 fortnight", "999y"])
def test_what_is_no_length_of_time_is_refused(text):
    with pytest.raises(UsageError):
        parse_duration(text)
