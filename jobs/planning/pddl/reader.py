"""Reads a PDDL domain and problem with unified-planning, and explains what it refuses."""

import re
import warnings
from typing import Any

from unified_planning.engines.sequential_simulator import UPSequentialSimulator
from unified_planning.environment import get_environment
from unified_planning.io import PDDLReader

from ....files.textfile import LineError, Source
from ....state.errors import InputError
from .syntax import line_at, require_well_formed, unmarked, with_names_apart, without_metric

MOST_CHARACTERS = 1_000_000

# What a plan of one action after another cannot express, by the word that gives it away.
_UNSUPPORTED = {
    r"\(\s*:durative-action": "durative actions",
    r"\(\s*:(?:derived|axiom)\b": "derived predicates",
    r"\(\s*:(?:process|event)\b": "processes and events",
    r"\(\s*:(?:task|method|htn)\b": "hierarchical tasks",
    r"\(\s*:constraints\b": "trajectory constraints",
    r"\(\s*preference\s+[\w-]*\s*\(": "preferences",
    r"\(\s*(?:probabilistic|oneof|unknown)\s+[\d(]|:observe\b": "uncertain effects and sensing",
    r"\(\s*either\s": "`either` types",
    r"\(\s*at\s+\d[\d.]*\s+\(": "timed initial literals",
}
_PLAINER = {
    r"UP\w+Error\(['\"](.*?)['\"]\)": r"\1",
    r"Name (\S+) already defined.*": r"\1 is declared twice",
    r"Expected ':parameters'.*": "an action needs its :parameters first, even if they are ()",
}
_DEFINES = re.compile(r"\s*\(\s*define\s*\(\s*(domain|problem)\s+([^\s()]+)")
_REQUIREMENTS = re.compile(r"\(\s*:requirements[^()]*\)")
_LINE = re.compile(r"line:? ?(\d+)")


def cleaned(text: str) -> str:
    """Without comments and capitals, and with every line where it was."""
    return re.sub(r";.*", "", text).replace("\u00a0", " ").lower()


def kind_of(source: Source) -> tuple[str, str]:
    """Whether a file defines a domain or a problem, and its name."""
    name, text = source
    if (match := _DEFINES.match(cleaned(text))) is None:
        line = line_at(text := cleaned(text), len(text) - len(text.lstrip()))
        raise InputError(f"{name}:{line}: PDDL begins with (define (domain … or (define (problem …")
    return match[1], match[2]


def read_problem(domain: Source, problem: Source) -> tuple[Any, Any]:
    """The problem and its simulator. Raises InputError, as `FILE:LINE: cause`."""
    for source, wanted in ((domain, "domain"), (problem, "problem")):
        if (found := kind_of(source)[0]) != wanted:
            raise InputError(f"{source[0]} defines a {found}, and a {wanted} is needed as well.")
    texts = [_screened(*source) for source in (domain, problem)]
    named = re.search(r"\(\s*:domain\s+([^\s()]+)", texts[1])
    if named and named[1] != (own := kind_of(domain)[1]):
        line = line_at(texts[1], named.start())
        raise InputError(f"{problem[0]}:{line}: it is for the domain {named[1]}, and not {own}")
    texts = with_names_apart([texts[0], without_metric(texts[1])])
    # Many published domains give a type and a predicate the same name.
    get_environment().error_used_name = False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _parsed(domain[0], texts[:1])
        parsed = _parsed(problem[0], texts)
        # An action that needs a number with no value is refused when it is tried.
        known = {*UPSequentialSimulator.supported_kind().features, "UNDEFINED_INITIAL_NUMERIC"}
        if unknown := parsed.kind.features - known:
            features = ", ".join(sorted(name.lower().replace("_", " ") for name in unknown))
            raise InputError(f"{problem[0]}: these PDDL features are not supported: {features}")
        return parsed, UPSequentialSimulator(parsed, error_on_failed_checks=False)


def _screened(name: str, written: str) -> str:
    """The text to parse. What is used decides what is supported, and not what is declared."""
    if len(written) > MOST_CHARACTERS:
        raise InputError(
            f"{name}: over {MOST_CHARACTERS:,} characters of PDDL are too many to hold"
        )
    text = cleaned(written)
    try:
        require_well_formed(text)
    except LineError as error:
        raise InputError(f"{name}:{error.line}: {error}") from None
    for pattern, feature in _UNSUPPORTED.items():
        if match := re.search(pattern, text):
            raise InputError(f"{name}:{line_at(text, match.start())}: {feature} are not supported")
    return _REQUIREMENTS.sub(lambda match: "\n" * match[0].count("\n"), text)


def _parsed(name: str, texts: list[str]) -> Any:
    try:
        return PDDLReader().parse_problem_string(*texts)
    except Exception as error:  # the reader raises a dozen kinds, KeyError among them
        said = unmarked(" ".join(str(error).split()))
        line = getattr(error, "lineno", None) or next(iter(_LINE.findall(said)), None)
        if isinstance(error, KeyError):
            said = f"{said} is not declared"
        elif isinstance(error, RecursionError):
            said = "a type is its own ancestor"
        for pattern, plain in _PLAINER.items():
            said = re.sub(pattern, plain, said)
        if line is None:
            names = re.findall(r"[\w-]+", said)
            text = unmarked(texts[-1])
            places = (re.search(rf"(?<![\w-]){re.escape(n)}(?![\w-])", text) for n in names)
            place = next(filter(None, places), None)
            line = place and line_at(text, place.start())
        cause = re.split(r"\(at char|Error from line|[Ff]ound at line|[Ff]rom line", said)[0]
        raise InputError(f"{name}{f':{line}' if line else ''}: {cause.strip()[:300]}") from None
