"""Bad input to the public API is an InputError that names its cause."""

import ast
import builtins
import inspect
import pickle
from contextlib import suppress
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from scripted import Scripted

import tachava
from tachava import (
    Code,
    DeliberationMiddleware,
    Domain,
    InputError,
    Instructions,
    Rows,
    Settings,
    TachavaError,
    Tools,
    Writing,
    create_deliberation,
    create_solver,
    create_vote,
)


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


ROWS = {"for_each": [{"text": "a"}], "outputs": {"team": ["a", "b"]}}
# With the arguments that make a valid call. A model is checked when a run first needs it.
VALID = {
    Instructions: {},
    Writing: {},
    Rows: ROWS,
    Tools: {"tools": [double]},
    Code: {"test": "true"},
    DeliberationMiddleware: {},
    create_vote: {},
    create_deliberation: {},
    create_solver: {},
    Settings: {},
}
PARAMETERS = [
    pytest.param(function, name, id=f"{function.__name__}-{name}")
    for function in VALID
    for name in inspect.signature(function).parameters
    if name != "model"
]


@pytest.mark.parametrize(("function", "name"), PARAMETERS)
def test_an_argument_of_the_wrong_type_is_refused_at_the_call(function, name):
    with pytest.raises(InputError):
        function(**{**VALID[function], name: object()})
    for value in (None, 5, 1.5, True, "text", b"bytes", [5], [None], {5: 5}, {"key": 5}, double):
        with suppress(InputError):  # some of these are valid, and none may raise anything else
            function(**{**VALID[function], name: value})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: create_vote(settings={"workers": 2}),
            "`settings` must be an instance of Settings",
        ),
        (lambda: create_solver(domain=Instructions), "`domain` must be an instance of Domain"),
        (lambda: Instructions(goal=5), "`goal` must be text or a function or None, and is 5"),
        (lambda: Instructions(invariants=["x > 0", 5]), "a list in which each item is text"),
        (lambda: Rows(**ROWS, independent="no"), "`independent` must be True or False"),
        (lambda: Settings(workers=0), "`workers` cannot be used: it should be greater than"),
        (lambda: Settings(wrkers=2), "Did you mean workers?"),
    ],
)
def test_the_error_names_the_argument_and_what_it_takes(call, cause):
    with pytest.raises(InputError, match=cause) as caught:
        call()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


class Counter(Domain):
    def start(self):
        return 0

    def predict(self, belief, action):
        return belief + 1


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({}, "`Own.rules` must be text"),
        ({"rules": "Count.", "examples": ["1"]}, "each item is an instance of Example"),
        ({"rules": "Count.", "goal": 4}, "`Own.goal` must be text or None"),
        ({"rules": "Count.", "start": lambda self: object()}, "`dump` and `load`"),
    ],
)
def test_a_mistake_in_a_users_domain_is_named(attributes, cause):
    domain = type("Own", (Counter,), attributes)()
    with pytest.raises(InputError, match=cause):
        create_solver(Scripted(), domain=domain).invoke({"steps": ["Add 1"]})


@pytest.mark.parametrize("given", ["x > 0", ("x > 0",), {"x > 0"}, iter(["x > 0"])], ids=type)
def test_one_text_or_any_iterable_passes_for_a_list(given):
    solver = create_solver(Scripted(), domain=Instructions({"x": 1}, invariants=given))
    output = solver.invoke({"steps": ["x = -1"]})
    assert output["status"] == "failed" and "x > 0" in output["reason"]


@pytest.mark.parametrize("create", [create_solver, create_vote, create_deliberation])
@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ("Add 1", {}, "must be a dict"),
        ([("user", "Add 1")], {}, "must be a dict"),
        ({"messages": [5]}, {}, "messages"),
        ({"messages": [("user", 5)]}, {}, "messages"),
        ({"task": "Add 1"}, {"context": {"workers": 0}}, "workers"),
    ],
)
def test_a_malformed_input_is_refused_before_any_call(create, given, options, cause):
    with pytest.raises(InputError, match=cause):
        create(model := Scripted()).invoke(given, **options)
    assert not model.calls


def test_a_checkpointer_without_a_thread_is_refused():
    with pytest.raises(InputError, match="thread_id"):
        create_solver(Scripted(), checkpointer=InMemorySaver()).invoke({"task": "Add 1"})


def test_an_input_error_is_also_a_value_error():
    assert issubclass(InputError, TachavaError) and issubclass(InputError, ValueError)


def test_every_exception_class_of_the_package_is_a_tachava_error():
    """A private one, whose name starts with an underscore, never leaves its module."""
    root = Path(tachava.__file__).parent
    packages = [init.parent for init in root.glob("*/__init__.py")]
    classes = {
        node.name: {*map(ast.unparse, node.bases)}
        for path in (path for package in packages for path in package.rglob("*.py"))
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    }
    built_in = {name for name in vars(builtins) if name.endswith(("Error", "Exception"))}
    roots = [name for name, bases in classes.items() if bases & built_in]
    assert [name for name in roots if "TachavaError" not in classes[name]] == ["TachavaError"]
