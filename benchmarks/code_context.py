"""Measure a code job's first prompt: whether it holds the fault, and how long it takes to build.

    pip download --no-deps --no-binary :all: sqlparse==0.6.1 toolz==1.0.0 tinydb==4.9.0
    python benchmarks/code_context.py faults sqlparse-0.6.1 toolz-1.0.0 tinydb-4.9.0
    python benchmarks/code_context.py scale

`faults` takes the unpacked libraries. It plants one-line faults that their tests catch, and saves
them with the tests' output beside each library. A job is then run on each fault, with a command
that replays that output, and a model that keeps its prompt.
"""

import argparse
import ast
import json
import random
import re
import resource
import shlex
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.store.memory import InMemoryStore
from scratch_repo import repository

from tachava import Code, Settings, create_solver
from tachava.engine.domain.base import RunContext
from tachava.jobs.code.git import Repository
from tachava.jobs.code.patch_limits import is_test
from tachava.jobs.code.runner import Runner
from tachava.sandbox.process import sandbox
from tachava.state.context_window import tokens_in
from tachava.storage.journal import Journal

MOST_TOKENS = 12_000
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -o addopts="
SWAPS = {
    **{" == ": " != ", " != ": " == ", " < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > "},
    **{" + ": " - ", " - ": " + ", " += ": " -= ", " and ": " or ", " or ": " and "},
    **{" is not ": " is ", " is None": " is not None", " not in ": " in ", "if not ": "if "},
    **{"True": "False", "False": "True", "[0]": "[1]", "[-1]": "[0]", "[1:]": "[2:]"},
}


class Fault(NamedTuple):
    path: str
    line: int
    new: str
    failed: list[str]
    output: str


class Listener(BaseChatModel):
    """Keeps its prompts, and changes nothing."""

    prompts: list[str]

    @property
    def _llm_type(self) -> str:
        return "listener"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:  # pyright: ignore[reportIncompatibleMethodOverride]
        self.prompts.append("\n".join(message.text for message in messages))
        reply = AIMessage('{"reasoning": "", "actions": []}')
        return ChatResult(generations=[ChatGeneration(message=reply)])


def files_of(library: Path) -> dict[str, str]:
    found = {}
    for path in sorted(library.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            found[path.relative_to(library).as_posix()] = path.read_text("utf-8", "replace")
    return found


def functions(node: ast.AST) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    """The functions and methods that no other function encloses."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield child
        else:
            yield from functions(child)


def source_of(text: str, function: ast.stmt) -> str:
    return "\n".join(text.split("\n")[function.lineno - 1 : function.end_lineno])


def with_line(text: str, line: int, new: str) -> str:
    lines = text.split("\n")
    return "\n".join([*lines[: line - 1], new, *lines[line:]])


def mutations(text: str) -> Iterator[tuple[int, str]]:
    lines = text.split("\n")
    for function in functions(ast.parse(text)):
        body = function.body[ast.get_docstring(function) is not None :]
        for number in range(body[0].lineno, (function.end_lineno or 0) + 1) if body else ():
            code = lines[number - 1].partition("#")[0]
            for old in (old for old in SWAPS if old in code):
                yield number, lines[number - 1].replace(old, SWAPS[old], 1)


def planted(library: Path, count: int, seed: int) -> list[Fault]:
    """The first mutations, in a seeded order, that make a test fail."""
    saved = library.with_name(f"{library.name}.faults-{seed}-{count}.json")
    if saved.exists():
        return [Fault(*own) for own in json.loads(saved.read_text())]
    files, package, faults = files_of(library), library.name.rpartition("-")[0], list[Fault]()
    paths = [p for p in files if re.fullmatch(rf"(src/)?{package}/.*\.py", p) and not is_test(p)]
    drawn = [(path, *own) for path in paths for own in mutations(files[path])]
    random.Random(seed).shuffle(drawn)
    with repository(files) as repo:

        def runner(command: str) -> Runner:
            return Runner(Repository(str(repo)), command, sandbox(True), (), threading.Event())

        # Tests that fail without a fault, for want of a package or a file, are left out.
        before = runner(PYTEST).run("HEAD", {}, 120)
        broken = re.findall(r"(?m)^(FAILED|ERROR) (\S+)", before.outcome["output"])
        options = [f"--{'deselect' if '::' in test else 'ignore'}={test}" for _, test in broken]
        tests = runner(f"{PYTEST} {shlex.join(options)}")
        assert tests.run("HEAD", {}, 120).outcome["ok"], before.outcome["output"]
        for path, line, new in drawn:
            texts = {path: with_line(files[path], line, new)}
            outcome = tests.run("HEAD", texts, 10 + 3 * before.ran.seconds).outcome
            if outcome["failed"]:
                faults.append(Fault(path, line, new, outcome["failed"], outcome["output"]))
            if len(faults) == count:
                break
    saved.write_text(json.dumps(faults))
    return faults


def first_prompt(files: Mapping[str, str], fault: Fault) -> str:
    cases = (f"<testcase name={quoteattr(test)}><failure/></testcase>" for test in fault.failed)
    with TemporaryDirectory() as folder, repository(files) as repo:
        Path(folder, "output").write_text(fault.output, "utf-8")
        Path(folder, "report").write_text(f"<testsuite>{''.join(cases)}</testsuite>", "utf-8")
        replay = f"cat {folder}/output; cp {folder}/report report.xml; exit 1"
        model, domain = Listener(prompts=[]), Code(repo, test=replay, sandbox=False)
        solver = create_solver(model, domain=domain, settings=Settings(strategy="single"))
        solver.invoke({"task": "Fix the bug."})
    return model.prompts[0]


def holds_test(prompt: str, files: Mapping[str, str], fault: Fault) -> bool:
    """Whether the prompt has the whole source of a test that failed."""
    failed = {test.partition("[")[0] for test in fault.failed}
    for path in (path for path in files if is_test(path) and path.endswith(".py")):
        module = path.removesuffix(".py").replace("/", ".")
        names = {test.rpartition(".")[2] for test in failed if test.startswith(f"{module}.")}
        tests = functions(ast.parse(files[path])) if names else ()
        if any(test.name in names and source_of(files[path], test) in prompt for test in tests):
            return True
    return False


def measure_faults(libraries: list[Path], count: int, seed: int) -> None:
    for library in libraries:
        clean, hits, sizes = files_of(library), 0, list[int]()
        for fault in planted(library, count, seed):
            text = with_line(clean[fault.path], fault.line, fault.new)
            prompt = first_prompt(files := {**clean, fault.path: text}, fault)
            function = [f for f in functions(ast.parse(text)) if f.lineno <= fault.line][-1]
            has_test = holds_test(prompt, files, fault)
            has_fault = source_of(text, function) in prompt
            sizes.append(tokens_in(prompt))
            hits += has_test and has_fault and sizes[-1] <= MOST_TOKENS
            print(
                f"  {fault.path}:{fault.line} {function.name}: {len(fault.failed)} failing, "
                f"test {has_test}, function {has_fault}, {sizes[-1]:,} tokens"
            )
        print(f"{library.name}: {hits} of {len(sizes)}, in at most {max(sizes):,} tokens")


def large_repository(count: int) -> dict[str, str]:
    """Modules of 20 functions that call into other modules, and a test file for every tenth."""
    draw, modules, files = random.Random(0), count * 9 // 10, dict[str, str]()
    for n in range(modules):
        other = draw.randrange(modules)
        body = "".join(
            f"\n\ndef step_{n}_{k}(value):\n    return run(step_{other}_{k}(value)) + {k}\n"
            for k in range(20)
        )
        head = f"from app.p{other // 50}.m{other} import *\n\n\ndef run(value):\n    return value\n"
        files[f"app/p{n // 50}/m{n}.py"] = head + body
    for n in range(count - modules):
        test = f"def test_{n}():\n    assert step_{n}_3(1) == 4\n"
        files[f"tests/test_m{n}.py"] = f"from app.p{n // 50}.m{n} import *\n\n\n{test}"
    return files


def processor_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(own.ru_utime + own.ru_stime for own in used)


def measure_scale(counts: list[int]) -> None:
    """In processor seconds, with git's. The start runs the tests, and finds the secrets."""
    output, seconds = "tests/test_m7.py:5: in test_7\nE   assert 5 == 4", list[float]()
    for count in counts:
        with repository(large_repository(count)) as repo:
            context = RunContext("r", Journal(InMemoryStore(), "r"), threading.Event())
            domain = Code(repo, test="false", sandbox=False, timeout=60)
            workspace = domain._open(context)._workspace  # pyright: ignore[reportPrivateUsage]
            opened = processor_seconds()
            workspace.begin("Fix `step_7_3`.", [])
            workspace.text(None, "tests/test_m7.py")  # this finds the protected files
            began = processor_seconds()
            text = workspace.overview(None, None, "Fix `step_7_3`.", output, 100_000).text
            seconds.append(processor_seconds() - began)
        assert "def test_7()" in text and "def step_7_3(" in text
        print(
            f"{count:,} files: {seconds[-1]:.2f} s for {tokens_in(text):,} tokens, "
            f"after {began - opened:.1f} s to start the job"
        )
    print(
        f"{counts[-1] / counts[0]:g} times the files: {seconds[-1] / seconds[0]:.1f} times as long"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    faults = commands.add_parser("faults")
    faults.add_argument("libraries", nargs="+", type=Path)
    faults.add_argument("--count", type=int, default=10, help="faults in each library")
    faults.add_argument("--seed", type=int, default=0)
    commands.add_parser("scale").add_argument(
        "--files", nargs="+", type=int, default=[2000, 20_000]
    )
    given = parser.parse_args()
    if given.command == "faults":
        measure_faults(given.libraries, given.count, given.seed)
    else:
        measure_scale(given.files)


if __name__ == "__main__":
    main()
