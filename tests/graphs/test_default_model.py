"""A run goes on with the embedded model that it began with."""

import pytest
from langgraph.types import Command
from scripted import Scripted

from tachava import Settings, create_solver
from tachava.engine.runtime.session import Session
from tachava.models import role_models


@pytest.mark.parametrize(("is_old", "name"), [(True, "SmolLM2-1.7B"), (False, "SmolLM3-3B")])
def test_a_run_resumes_with_the_default_of_its_time(is_old, name, monkeypatch, sqlite, thread):
    built, header = [], Session.header
    monkeypatch.setattr(role_models, "build", lambda spec, _: built.append(spec) or Scripted())

    def as_released(*given):
        return {key: value for key, value in header(*given).items() if key != "embedded"}

    with monkeypatch.context() as earlier:
        if is_old:
            earlier.setattr(Session, "header", as_released)
        solver = create_solver(settings=Settings(max_calls=1), **sqlite)
        assert solver.invoke({"steps": ["Add 1"]}, thread)["status"] == "paused"
    built.clear()
    assert create_solver(**sqlite).invoke(Command(resume=True), thread)["result"] == {"value": 1}
    assert [name in spec for spec in built] == [True]
