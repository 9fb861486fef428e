"""Refuses patches that change tests or their set-up, or that reach outside the repository."""

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from pathspec import GitIgnoreSpec

from ...state.errors import Illegal, InputError
from .git import LINK, SUBMODULE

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
    ".gitattributes .gitmodules .github/"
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
        self._named = {*_scripts(command)} & tree.keys()
        modules = {
            "/".join(parts[:n]) + ".py"
            for name in reported
            for parts in [name.split(".")]
            for n in range(1, len(parts) + 1)
        }
        self._named |= {p for p in modules & tree.keys() if "def test" in text_of(tree[p][1])}
        files = (path for path, (mode, _) in tree.items() if mode not in (LINK, SUBMODULE))
        self.tests = [p for p in files if (is_test(p) or p in self._named) and not _DATA.search(p)]
        said = "\n".join(text_of(tree[path][1]) for path in self.tests)
        self.may_skip = bool(re.search(r"(?i)skip|xfail|expectedFailure|\btodo\b|@Disabled", said))
        words = {*re.findall(r"[\w.-]+", said)}
        self._named |= {p for p in tree if _DATA.search(p) and posixpath.basename(p) in words}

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
        added = {*_MEDDLING.findall(after)} - {*_MEDDLING.findall(before or "")}
        if added and not (self._own.check_file(path).include is False or path.endswith(".md")):
            raise Illegal(f"{path} would use `{min(added)}`; code must not meddle with its tests")

    def _shadows(self, path: str) -> bool:
        top = path.removeprefix("src/").split("/")[0]
        is_known = any(own.removeprefix("src/").startswith(f"{top}/") for own in self._tree)
        return path.endswith(".py") and top.removesuffix(".py") in _RUNNERS and not is_known
