"""A key goes only to the server that it is for, and an object's client makes no retries."""

import pytest
from langchain.chat_models import init_chat_model
from loopback import BAD_KEY, UNAVAILABLE

from tachava.models.schemes import variable_for
from tachava.state.errors import InputError, PauseRun

GOOD = '{"x": 12}'
OWN = "TACHAVA_API_KEY_127_0_0_1"
every_provider = pytest.mark.parametrize(
    ("wire", "variable", "address"),
    [
        ("gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        ("anthropic", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
        ("ollama", "OLLAMA_API_KEY", "OLLAMA_HOST"),
    ],
)


@every_provider
def test_another_server_gets_its_own_key_and_never_the_providers(
    wire, variable, address, serve, start, monkeypatch
):
    server = serve(BAD_KEY, GOOD)
    monkeypatch.setenv(variable, "for-the-provider")
    with pytest.raises(InputError, match=f"Set {OWN}"):
        start(server.model(wire)).ask()
    monkeypatch.setenv(OWN, "for-the-server")
    assert start(server.model(wire)).ask().data
    assert [seen.key for seen in server.requests] == ["none", "for-the-server"]


@every_provider
def test_the_address_that_the_environment_gives_a_provider_gets_its_key(
    wire, variable, address, serve, start, monkeypatch
):
    server = serve(GOOD)
    monkeypatch.setenv(variable, "for-the-provider")
    monkeypatch.setenv(address, server.url)
    assert start(server.model(wire)).ask().data
    assert server.requests[0].key == "for-the-provider"


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://eu.api.openai.com/v1", None),
        ("http://api.openai.com/v1", "TACHAVA_API_KEY_API_OPENAI_COM"),
        ("https://api.openai.com.example/v1", "TACHAVA_API_KEY_API_OPENAI_COM_EXAMPLE"),
    ],
)
def test_only_a_providers_own_hosts_over_https_count_as_its_own(url, variable):
    assert variable_for("openai", url) == variable


def test_an_anthropic_objects_retries_do_not_escape_the_budget(serve, start):
    server = serve(UNAVAILABLE)
    model = init_chat_model("anthropic:claude-haiku-4-5", base_url=server.url, api_key="none")
    with pytest.raises(PauseRun, match="1 attempt"):
        start(model, retries=0).ask()
    assert (len(server.requests), model.max_retries) == (1, 2)
