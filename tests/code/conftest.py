import pytest
from repositories import UNITTEST
from scripted import Scripted, in_turn

from tachava import Code, Settings, create_solver


@pytest.fixture
def solve():
    """Runs a job whose workers give these replies in turn. The output also has the vetoes."""

    def solve(repo, *replies, model=None, settings=None, steps=None, **options):
        model = model or Scripted(patch=in_turn(*replies))
        domain = Code(repo, **{"test": UNITTEST, **options})
        solver = create_solver(model, domain=domain, settings=Settings(seed=1, **settings or {}))
        given, output, vetoes = {"task": "Mend it", "steps": steps}, {}, []
        for mode, chunk in solver.stream(given, stream_mode=["custom", "values"]):
            if mode == "values":
                output = chunk
            elif chunk["event"] == "veto":
                vetoes.append(chunk["reason"])
        return {**output, "vetoes": vetoes, "model": model}

    return solve
