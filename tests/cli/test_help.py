import re

import pytest
import typer
from typer.testing import CliRunner

import tachava
from tachava import Settings
from tachava.cli.app import app
from tachava.cli.commands import improve
from tachava.cli.estimate import formulas, pilot
from tachava.cli.options import SETTINGS
from tachava.models.local.finetune import BASE

COMMANDS = typer.main.get_command(app).commands


def shown_defaults(name):
    """What the command's --help says of each flag: its default, or None if it is required."""
    text = CliRunner().invoke(app, [name, "--help"]).stdout.partition("Options:")[2]
    entries = [" ".join(entry.split()) for entry in re.split(r"\n  (?=-)", text) if entry]
    found = {}
    for entry in entries[:-1]:  # the last is --help itself
        note = re.search(r"\[(?:default: (.+)|required)\]$", entry)
        assert note, entry
        found[re.match(r"(?:-\w, )?(\S+)", entry)[1]] = note[1]
    return found


def test_version_prints_that_of_the_package():
    done = CliRunner().invoke(app, ["--version"])
    assert (done.exit_code, done.stdout) == (0, f"tachava {tachava.__version__}\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_required_or_says_its_default(name):
    flags = [flag for flag in COMMANDS[name].params if flag.opts[0].startswith("-")]
    assert {flag: default is None for flag, default in shown_defaults(name).items()} == {
        flag.opts[0]: flag.required for flag in flags
    }


@pytest.mark.parametrize("name", sorted(SETTINGS.keys() & Settings.model_fields.keys()))
def test_a_flag_for_a_setting_shows_that_settings_default(name):
    shown, default = SETTINGS[name][-1], Settings.model_fields[name].default
    assert isinstance(shown, str) if default is None else shown == default


@pytest.mark.parametrize(
    ("name", "flag", "default"),
    [
        ("improve", "--max-calls", improve.CALLS),
        ("estimate", "--sample", pilot.SAMPLE),
        ("estimate", "--input-tokens", formulas.INPUT_TOKENS),
        ("estimate", "--output-tokens", formulas.OUTPUT_TOKENS),
        ("estimate", "--recall", formulas.RECALL),
        ("finetune", "--base", BASE),
    ],
)
def test_a_commands_own_default_is_the_one_that_it_shows(name, flag, default):
    assert shown_defaults(name)[flag].replace("- ", "-") == str(default)
