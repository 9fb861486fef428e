"""Every exported name is documented, and so is every parameter, with its true default."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Mapping

import pytest
from typing_extensions import get_type_hints, is_typeddict

import tachava
from tachava import Domain, PartlyObserved, Settings

EXPORTS = {name: getattr(tachava, name) for name in tachava.__all__}
BASES = (Domain, PartlyObserved)
REQUIRED = "required"


def takes_arguments(thing):
    """A type of output, an exception and `Settings` are documented in other ways."""
    is_exception = isinstance(thing, type) and issubclass(thing, Exception)
    return not (is_typeddict(thing) or is_exception or thing is Settings)


METHODS = {
    f"{base.__name__}.{name}": member
    for base in BASES
    for name, member in vars(base).items()
    if inspect.isfunction(member) and not name.startswith("_")
}
CALLABLES = {name: thing for name, thing in EXPORTS.items() if takes_arguments(thing)} | METHODS


def stated_defaults(thing, section):
    """Each entry of a docstring's section, with the value after "Defaults to"."""
    body = re.search(rf"^{section}:\n((?:    .*\n?)+)", inspect.getdoc(thing), re.MULTILINE)
    entries = re.findall(
        r"^    \**(\w+): (.+(?:\n     .*)*)", body[1] if body else "", re.MULTILINE
    )
    found = {name: re.search(r"Defaults\s+to\s+`([^`]+)`", text) for name, text in entries}
    return {name: ast.literal_eval(own[1]) if own else REQUIRED for name, own in found.items()}


def true_defaults(thing):
    found = {
        name: REQUIRED if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(thing).parameters.items()
        if name != "self"
    }
    for field in dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ():
        if field.default_factory is not dataclasses.MISSING:
            found[field.name] = field.default_factory()
    return found


def test_dir_lists_the_exports_before_they_are_imported():
    assert {*tachava.__all__, "__version__"} <= {*dir(tachava)}
    assert not {*tachava.__all__} & vars(tachava).keys()


@pytest.mark.parametrize("name", [*EXPORTS, *METHODS])
def test_each_has_a_summary(name):
    thing = (EXPORTS | METHODS)[name]
    text = inspect.getdoc(thing) if name in METHODS else inspect.cleandoc(thing.__doc__)
    assert re.fullmatch(r"[A-Z`].+\.", text.splitlines()[0])


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_is_described_with_its_default(name):
    assert stated_defaults(CALLABLES[name], "Args") == true_defaults(CALLABLES[name])


@pytest.mark.parametrize("base", BASES)
def test_each_attribute_of_a_base_class_is_described_with_its_default(base):
    names = {*inspect.get_annotations(base), *vars(base)}
    held = {name: getattr(base, name, REQUIRED) for name in names if not name.startswith("_")}
    assert stated_defaults(base, "Attributes") == {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in held.items()
        if not callable(value)
    }


def test_each_setting_has_a_description_and_a_default():
    fields = Settings.model_fields
    assert [name for name, own in fields.items() if not own.description or own.is_required()] == []


@pytest.mark.parametrize("name", [name for name in EXPORTS if is_typeddict(EXPORTS[name])])
def test_each_key_of_an_output_has_a_description(name):
    for key, hint in get_type_hints(EXPORTS[name], include_extras=True).items():
        assert any(getattr(note, "description", None) for note in hint.__metadata__), key
