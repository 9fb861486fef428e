import pytest
from langchain_core.language_models import FakeListChatModel

from tachava.models import schemes
from tachava.models.role_models import RoleModels, default_model
from tachava.state.errors import InputError
from tachava.state.settings import Settings


def fake(x):
    return FakeListChatModel(responses=[f'{{"x": {x}}}'])


def test_the_default_is_embedded_until_there_is_a_gemini_key(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", " ")
    assert default_model() == "local:HuggingFaceTB/SmolLM3-3B"
    with pytest.raises(InputError, match="GEMINI_API_KEY"):
        default_model(high=True)
    monkeypatch.setenv("GEMINI_API_KEY", "made-up")
    assert default_model() == "google_genai:gemini-3.5-flash-lite"
    assert default_model(high=True) == "google_genai:gemini-3.8-flash"


def test_a_missing_role_falls_back_to_the_default_and_then_to_the_worker(start):
    assert start({"worker": fake(1), "default": fake(2)}).ask("planner").data == {"x": 2}
    assert start({"worker": fake(1)}).ask("planner").data == {"x": 1}


def test_a_model_is_built_once_and_only_when_it_is_needed(monkeypatch):
    built = []
    monkeypatch.setitem(schemes.SCHEMES, "toy", lambda spec, _: built.append(spec.name) or fake(1))
    role_models = RoleModels({"worker": ["toy:a", "toy:a"], "planner": "toy:a"})
    assert built == []
    role_models.endpoints(Settings())
    role_models.endpoints(Settings())
    assert built == ["a"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("", "no name"),
        ("openai:", "no name"),
        ("nonesuch", "Unknown model 'nonesuch'"),
        ("opnai:gpt-4o", "Did you mean openai:gpt-4o"),
        ("gemini-3.5-flash-lite", "needs a key.*GEMINI_API_KEY"),
        ("gpt-4o-mini", "needs a key.*OPENAI_API_KEY"),
        ("upstage:solar", "langchain-upstage"),
        ("http://127.0.0.1:1/v1", "goes after its name"),
        ("openai:m@ftp://127.0.0.1", "must look like"),
        ("openai:m@http://127.0.0.1:port", "must look like"),
        ("local:m@http://127.0.0.1:1", "takes no URL"),
        ("local:./missing.gguf", "no file or folder"),
        ("local:folder/missing.gguf", "no file or folder"),
        ({"judge": "openai:m"}, "Unknown role 'judge'"),
        ({"planner": "openai:m"}, "No model is given"),
        ([], "empty"),
        (3, "was given a"),
    ],
)
def test_a_bad_choice_is_refused_with_its_cause(choice, message):
    role_models = RoleModels(choice)
    with pytest.raises(InputError, match=message):
        role_models.endpoints(Settings())


@pytest.mark.parametrize("url", ["http://me:hunter2@127.0.0.1/v1", "http://127.0.0.1/?key=hunter2"])
def test_credentials_in_a_url_are_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="credentials") as caught:
        RoleModels(f"openai:m@{url}").endpoints(Settings())
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("extra", ["local", "openai", "ollama", "anthropic"])
def test_a_missing_extra_says_what_to_install(extra, monkeypatch):
    monkeypatch.setattr(schemes, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        RoleModels(f"{extra}:m").endpoints(Settings())


def test_a_cost_budget_needs_a_known_price():
    role_models = RoleModels(fake(1))
    role_models.endpoints(Settings())
    with pytest.raises(InputError, match="price"):
        role_models.endpoints(Settings(max_cost=1))
