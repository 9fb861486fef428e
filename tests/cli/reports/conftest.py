import csv
import json
from pathlib import Path

import pytest
from scripted import Scripted
from typer.testing import CliRunner

from tachava.cli.app import app
from tachava.models import schemes

PANEL = ("a", "b", "c")


@pytest.fixture
def command():
    def command(*arguments, code=0):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return command


@pytest.fixture
def job(monkeypatch):
    """Writes t.json. A row is a text, what a, b, c and the expert e answer, and its label."""

    def job(rows, reply=lambda team: {"team": team}, prices=None, **more):
        answers = {text: dict(zip("abce", said, strict=True)) for text, said, _ in rows}

        def build(spec, _):
            model = Priced(sample=lambda call: say(call, answers[call.row["text"]][spec.name]))
            price = (prices or {}).get(spec.name)
            return model.model_copy(
                update={"model_name": spec.name, "usd_per_million_tokens": price}
            )

        def say(call, team):
            return {"row_1": reply(team)} if "row_1" in call.schema["properties"] else reply(team)

        monkeypatch.setitem(schemes.SCHEMES, "s", build)
        monkeypatch.setitem(schemes.SCHEMES, "local", lambda *_: pytest.fail("a model was loaded"))
        monkeypatch.setenv("TACHAVA_EMBEDDINGS", "none")
        with open("rows.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "own"), *((text, own) for text, _, own in rows)])
        task = {"task": "Route it.", "for_each": "rows.csv", "outputs": {"team": list("xyz")}}
        task |= {"labels": {"team": "own"}, "on_unresolved": "flag", **more}
        Path("t.json").write_text(json.dumps(task))

    return job


@pytest.fixture
def routed(job, command):
    """Makes the run `r` of a `job`."""

    def routed(rows, models=(*PANEL, "e"), code=0, **more):
        job(rows, **more)
        flags = [f"--model={'expert=' * (name == 'e')}s:{name}" for name in models]
        return command("run", "-f", "t.json", *flags, "--run-id", "r", "--seed", 1, code=code)

    return routed


class Priced(Scripted):
    """Each call reads 1,000 tokens."""

    usd_per_million_tokens: tuple[float, float] | None = None

    def _generate(self, *arguments, **options):
        result = super()._generate(*arguments, **options)
        tokens = {"input_tokens": 1000, "output_tokens": 0, "total_tokens": 1000}
        result.generations[0].message.usage_metadata = tokens
        return result
