"""The manual's code and commands do what it says."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tachava import Settings
from tachava.cli.app import app
from tachava.domains.taskfile import read_task_file

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "code",
    [code for page in ("python", "tools", "rows") for code in blocks(f"docs/{page}.md", "python")],
    ids=lambda code: str(len(code)),
)
def test_each_python_block_passes_its_own_assertions(code):
    assert "assert " in code
    exec(code, {"__name__": "manual"})


@pytest.mark.parametrize("session", blocks("docs/estimates.md", "console"), ids=["vote", "silent"])
def test_the_estimates_print_what_the_manual_shows(session):
    command, _, output = session.partition("\n")
    assert CliRunner().invoke(app, shlex.split(command)[2:]).stdout == output


def test_every_setting_is_documented():
    page = (ROOT / "docs/python.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda p: p.name
)
def test_each_example_is_a_valid_task_file(example):
    file = read_task_file(example)
    assert file.steps or file.domain or file.rows
