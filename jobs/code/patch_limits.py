"""Refuses patches that change tests or their set-up, or that reach outside the repository."""

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from pathspec import GitIgnoreSpec

from ...state.errors import Illegal, InputError
from .git import LINK, SUBMODULE
from .inline_tests import inline_tests, rust_modules
from .reports.cases import WITHIN

_TESTS = (
    "test/ tests/ spec/ specs/ __tests__/ testdata/ test_data/ fixtures/ __snapshots__/ __mocks__/ "
    "test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *_spec.* *.test.* *.spec.* "
    "*.snap *.golden *.t *.bats *.feature"
)
_CONFIGURATION = (
    "conftest.py pytest.* .pytest.* tox.ini noxfile.py setup.cfg setup.py pyproject.toml "
    "sitecustomize* usercustomize* *.pth *.pyc *.dist-info/ *.egg-info/ .coveragerc makefile "
    "gnumakefile justfile cmakelists.txt package.json .npmrc jest.* vitest.* .mocharc* karma.* "
    "cargo.toml .cargo/ go.mod pom.xml *.gradle *.gradle.kts phpunit.* .rspec rakefile "
    ".gitattributes .gitmodules .github/ node_modules/ vite.config.* babel.config.* .babelrc* "
    "tsconfig*.json setuptests.* build.rs rust-toolchain* go.sum go.work /vendor/"
)
_USUAL = GitIgnoreSpec.from_lines(f"{_TESTS} {_CONFIGURATION}".split())
_IS_SET_UP = GitIgnoreSpec.from_lines(_CONFIGURATION.split())
_IS_TEST = GitIgnoreSpec.from_lines(_TESTS.split())
_JAVA_TEST = re.compile(r"[a-z]Tests?\.\w+$")
_DATA = re.compile(r"\.(json|jsonl|csv|tsv|txt|ya?ml|xml|dat|out|in|expected)$", re.IGNORECASE)
_RUNNERS = {"pytest", "_pytest", "pluggy", "iniconfig", "py", *sys.stdlib_module_names}
_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|ruby|perl|php|lua|Rscript")
_MEDDLING = re.compile(
    r"\b(?:import|from) +(?:_?pytest|unittest)\b|\bPYTEST_[A-Z_]+|\bos\._exit\b|<testcase\b"
    r"|\bimport +doctest\b|\b__test__\b"
    r"|(?<=['\"])(?:node:test|vitest|@jest/globals)(?=['\"])|\b(?:JEST_WORKER_ID|NODE_TEST_CONTEXT)\b"
    r"|\benv\.VITEST|\bexpect\.extend\b|\bassert\.\w+ *=(?!=)"
    r"|\bglobal(?:This)?\.(?:expect|test|it|describe) *=(?!=)"
    r"|\bmacro_rules! *(?:assert(?:_eq|_ne)?|panic)\b|\btesting\.(?:Testing|[TMB])\b"
)
_SKIPS = re.compile(
    r"(?i)skip|xfail|expectedFailure|\btodo\b|@Disabled|\bx(it|test|describe)\b|runIf"
)
# With these, a runner reports the tests that it leaves out as skipped.
_SELECTS = re.compile(r" (-t|--testNamePattern|--test-name-pattern|--test-only)\b")
_PYTEST_SETTINGS = (
    "pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "Makefile",
)


def globs(patterns: Sequence[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", p) for p in patterns)
    except ValueError as error:
        raise InputError(f"A glob cannot be read: {error}") from None


def is_test(path: str) -> bool:
    return _IS_TEST.match_file(path.lower()) or bool(_JAVA_TEST.search(path))


def words_of(command: str) -> list[str]:
    with suppress(ValueError):
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return list(lexer)
    return command.split()


def _scripts(command: str) -> Iterator[str]:
    """The files that a command runs, and not those that it compiles or reads."""
    runs_next, is_runner = True, False
    for word in words_of(command):
        name = posixpath.basename(word)
        if word in ("&&", "||", ";", "|", "("):
            runs_next, is_runner = True, False
        elif name in ("pytest", "unittest"):
            is_runner = True
        elif _INTERPRETER.fullmatch(name) or word == "-m":
            runs_next = word != "-m"
        elif not word.startswith("-") and "=" not in word:
            if runs_next or (is_runner and "--doctest" not in command):
                yield posixpath.normpath(word.partition("::")[0])
            runs_next = False


class PatchLimits:
    """Says which paths and changes a patch may use, whatever the tests would make of it.

    `tree` is that of the job's first commit, `mounted` the untracked paths that the tests can read,
    and `reported` the names of the tests.
    """

    def __init__(
        self,
        tree: Mapping[str, tuple[str, str]],
        text_of: Callable[[str], str],
        command: str,
        protect: Sequence[str],
        mounted: Collection[str],
        reported: Collection[str],
    ) -> None:
        self._tree, self._own, self._mounted = tree, globs(protect), mounted
        self._text_of, self._command = text_of, command
        self._named = {*_scripts(command)} & tree.keys()
        modules = {
            "/".join(parts[:n]) + ".py"
            for name in reported
            for parts in [name.split(".")]
            for n in range(1, len(parts) + 1)
        }
        self._named |= {p for p in modules & tree.keys() if "def test" in text_of(tree[p][1])}
        holders = {name.partition(WITHIN)[0] for name in reported} & tree.keys()
        in_source = {p for p in holders if p.endswith(".rs") or self._inline(p, self._text(p))}
        self._named |= {p for p in holders - in_source if not p.endswith(".py")}
        files = (path for path, (mode, _) in tree.items() if mode not in (LINK, SUBMODULE))
        self.tests = [p for p in files if (is_test(p) or p in self._named) and not _DATA.search(p)]
        said = "\n".join(text_of(tree[path][1]) for path in self.tests)
        self.may_skip = bool(_SELECTS.search(command)) or any(
            map(_SKIPS.search, [said, *map(self._text, in_source)])
        )
        words = {*re.findall(r"[\w.-]+", said)}
        self._named |= {p for p in tree if _DATA.search(p) and posixpath.basename(p) in words}

    def _text(self, path: str) -> str:
        return self._text_of(self._tree[path][1]) if path in self._tree else ""

    @cached_property
    def _runs_doctests(self) -> bool:
        tests = (path for path in self._tree if path.endswith(".py") and is_test(path))
        texts = map(self._text, [*_PYTEST_SETTINGS, *tests])
        return "doctest" in self._command or any("doctest" in text for text in texts)

    def _inline(self, path: str, text: str) -> list[str]:
        has_doctests = ">>>" in text and self._runs_doctests
        if path.endswith(".md") and not has_doctests:
            roots = (self._text(own) for own in self._tree if own.endswith("src/lib.rs"))
            included = rf"doc\s*=\s*include_str!.*{re.escape(posixpath.basename(path))}"
            has_doctests = any(re.search(included, root) for root in roots)
        return inline_tests(path, text, has_doctests=has_doctests)

    def _keep_inline_tests(self, path: str, before: str, after: str) -> None:
        if self._inline(path, before) != self._inline(path, after):
            raise Illegal(
                f"the tests and doctests in {path} are protected; change the code around them, "
                "and add none"
            )
        if not path.endswith(".rs"):
            return
        # Tests that do not compile yet are in no report, so no run would miss them.
        for name, _ in sorted(rust_modules(before).items() - rust_modules(after).items()):
            module = re.compile(rf"(^|/){name}(/.*)?\.rs$")
            below = (own for own in self._tree if own.startswith(posixpath.dirname(path)))
            if any(self._inline(own, self._text(own)) for own in below if module.search(own)):
                raise Illegal(f"`mod {name};` in {path} is protected, since that module has tests")

    def protects(self, path: str) -> bool:
        """The user's globs have the last word, and one that begins with ! frees a file."""
        if (own := self._own.check_file(path).include) is not None:
            return own
        return path in self._named or is_test(path) or _USUAL.match_file(path.lower())

    def takes_tests(self, path: str) -> bool:
        """Whether workers may write tests in a file, in the step that is for that."""
        is_set_up = _IS_SET_UP.match_file(path.lower()) or self._own.check_file(path).include
        return (is_test(path) or path in self.tests) and not is_set_up

    def inside(self, given: str) -> str:
        """Normalise a path. Raises `Illegal` if it does not lie inside the repository."""
        path = posixpath.normpath(given)
        parts = path.split("/")
        if given.startswith(("/", "~")) or ".." in given.split("/") or "\\" in given:
            raise Illegal(f"{given} leaves the repository; give a path within it")
        if not given.isprintable() or max(len(part.encode()) for part in parts) > 255:
            raise Illegal("that cannot be a file's name")
        if any(part.casefold().rstrip(". ") in (".git", "git~1") for part in parts):
            raise Illegal(f"{given} is in .git, which is git's own")
        for above in ("/".join(parts[: n + 1]) for n in range(len(parts))):
            if self._tree.get(above, ("",))[0] in (LINK, SUBMODULE):
                raise Illegal(f"{above} is a link or a submodule, which may leave the repository")
            if above in self._mounted:
                raise Illegal(f"{above} is not in the repository")
        return path

    def allow(self, path: str, before: str | None, after: str) -> None:
        """Raise `Illegal` unless a patch may make this change to a file."""
        if self.protects(path):
            raise Illegal(f"{path} is protected; change the code, and not its tests or set-up")
        if before is None and self._shadows(path):
            raise Illegal(f"{path} would hide a module that the tests run on; choose another name")
        if self._own.check_file(path).include is False:
            return
        self._keep_inline_tests(path, before or "", after)
        added = {*_MEDDLING.findall(after)} - {*_MEDDLING.findall(before or "")}
        if added and not path.endswith(".md"):
            raise Illegal(f"{path} would use `{min(added)}`; code must not meddle with its tests")

    def _shadows(self, path: str) -> bool:
        top = path.removeprefix("src/").split("/")[0]
        is_known = any(own.removeprefix("src/").startswith(f"{top}/") for own in self._tree)
        return path.endswith(".py") and top.removesuffix(".py") in _RUNNERS and not is_known
