"""A belief about a hidden cause, for a job with tools that has `beliefs`.

The user names the hypotheses, the tools that tell them apart (probes), and the tools that treat
them (remedies). Bayes' rule weighs each probe's result, and a remedy is vetoed while the risk of
treating the wrong cause is too high.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from ...sandbox import inspection, python
from ...state import beliefs
from ...state.arguments import probability
from ...state.errors import InputError
from ...state.forecast import Forecast
from ...state.text import suggestion
from .toolbox.call import BoundCall
from .toolbox.tool import Tool

KEYS = ("hypotheses", "probes", "remedies", "risk")
DEFAULT_RISK = 0.1
MOST_HYPOTHESES = 100
OTHER, OTHERWISE, ESTIMATE = "anything else", "otherwise", "estimate"
# After results that no hypothesis allows, each likelihood is at least this.
WIDENING = 0.01
_SLACK = 1e-3


class Evidence(TypedDict):
    """What has been observed. Only a probe's latest result counts, as two are not independent."""

    seen: dict[str, str]  # the outcome of each probe
    estimates: dict[str, float]
    surprised: bool
    remedy: str | None  # the one that the latest call applied
    failed: list[str]  # the remedies that did not reach the goal


class OpenLikelihood(NamedTuple):
    """The chance of a probe's outcome under a hypothesis, which is left to a model to estimate."""

    key: str
    hypothesis: str
    tool: str
    outcome: str


def no_evidence() -> Evidence:
    return {"seen": {}, "estimates": {}, "surprised": False, "remedy": None, "failed": []}


class Diagnosis:
    """The `beliefs` of a job, validated. Raises `InputError`."""

    def __init__(self, given: Any) -> None:
        given = _mapping("beliefs", given)
        if unknown := next((key for key in given if key not in KEYS), None):
            hint = suggestion(unknown, KEYS, "keys")
            raise InputError(f"beliefs has the unknown key {unknown!r}. {hint}")
        self.priors = _priors(given.get("hypotheses"))
        self.risk = probability("The risk", given.get("risk", DEFAULT_RISK))
        self.probes = {
            tool: self._outcomes(tool, outcomes)
            for tool, outcomes in _mapping("probes", given.get("probes", {})).items()
        }
        self.remedies = {
            tool: [self._known(name) for name in (names if isinstance(names, list) else [names])]
            for tool, names in _mapping("remedies", given.get("remedies", {})).items()
        }

    def require_tools(self, tools: Mapping[str, Tool]) -> None:
        if unknown := next((t for t in (*self.probes, *self.remedies) if t not in tools), None):
            hint = suggestion(unknown, tools, "tools")
            raise InputError(f"beliefs name {unknown}, and there is no such tool. {hint}")
        for tool, outcomes in self.probes.items():
            for check in outcomes:
                if odd := sorted(inspection.variables(check) - {"result", *tools[tool].parameters}):
                    raise InputError(
                        f"`{check}` of the probe {tool} cannot read {odd[0]}. It has only `result` "
                        "and the tool's arguments."
                    )

    def _known(self, name: Any) -> str:
        if not isinstance(name, str) or name not in self.priors:
            hint = suggestion(str(name), self.priors, "hypotheses")
            raise InputError(f"There is no hypothesis {name}. {hint}")
        return name

    def _outcomes(self, tool: str, given: Any) -> dict[str, dict[str, float | None]]:
        """Each condition's chance under each hypothesis. None is for a model to estimate."""
        outcomes: dict[str, dict[str, float | None]] = {}
        for check, chances in _mapping(f"The probe {tool}", given).items():
            where = f"`{check}` of the probe {tool}"
            try:
                python.check_syntax(check, "eval")
            except python.CodeError as error:
                raise InputError(f"{where} {error}.") from None
            chances = {OTHERWISE: ESTIMATE} if chances == ESTIMATE else _mapping(where, chances)
            for name in chances.keys() - {OTHERWISE}:
                self._known(name)
            outcomes[check] = {}
            for name in self.priors:
                if (chance := chances.get(name, chances.get(OTHERWISE))) is None:
                    raise InputError(f"{where} has no chance for {name}. Give it, or {OTHERWISE}.")
                outcomes[check][name] = None if chance == ESTIMATE else probability(where, chance)
        for name in self.priors:
            if (total := sum(chances[name] or 0 for chances in outcomes.values())) > 1 + _SLACK:
                raise InputError(
                    f"Under {name}, the outcomes of the probe {tool} have chances that sum to "
                    f"{total:.4g}, and they cannot sum to more than 1."
                )
        return outcomes

    def open_likelihoods(self, evidence: Evidence) -> list[OpenLikelihood]:
        return [
            OpenLikelihood(key, name, tool, check)
            for tool, outcomes in self.probes.items()
            for check, chances in outcomes.items()
            for name, chance in chances.items()
            if chance is None and (key := _key(tool, check, name)) not in evidence["estimates"]
        ]

    def _likelihoods(self, evidence: Evidence, tool: str, name: str) -> dict[str, float]:
        """Estimates share the room that the user's own figures leave."""
        given = {check: chances[name] for check, chances in self.probes[tool].items()}
        stated = {check: chance for check, chance in given.items() if chance is not None}
        guessed = {
            check: evidence["estimates"].get(_key(tool, check, name), 0.5)
            for check in given.keys() - stated.keys()
        }
        room = max(0.0, 1 - sum(stated.values()))
        scale = min(1.0, 0.95 * room / sum(guessed.values())) if guessed else 1.0
        chances = {check: stated.get(check, scale * guessed.get(check, 0)) for check in given}
        return {**chances, OTHER: max(0.0, round(1 - sum(chances.values()), 9))}

    def _weights(self, evidence: Evidence, floor: float, without: str = "") -> dict[str, float]:
        tried = {name for tool in evidence["failed"] for name in self.remedies[tool]}
        untried = (names for t, names in self.remedies.items() if t not in evidence["failed"])
        out = tried.difference(*untried)
        weights = beliefs.normalised(
            {n: p * floor if n in out else p for n, p in self.priors.items()}
        )
        for tool, outcome in evidence["seen"].items():
            for name in weights if tool != without else ():
                weights[name] *= max(floor, self._likelihoods(evidence, tool, name)[outcome])
            weights = beliefs.normalised(weights)
        return weights

    def chances(self, evidence: Evidence, without: str = "") -> dict[str, float]:
        return self._weights(evidence, 0, without) or self._weights(evidence, WIDENING, without)

    def is_widened(self, evidence: Evidence) -> bool:
        return not self._weights(evidence, 0)

    def _source(self, *tools: str) -> str:
        guessed = (None in c.values() for tool in tools for c in self.probes[tool].values())
        return "likelihoods estimated by a model" if any(guessed) else ""

    def _split(self, evidence: Evidence, tool: str) -> tuple[dict[str, float], float]:
        """The chance of each outcome of a probe, were it new, and the bits that it gives."""
        chances = self.chances(evidence, without=tool)
        joint = {
            outcome: {
                h: p * self._likelihoods(evidence, tool, h)[outcome] for h, p in chances.items()
            }
            for outcome in (*self.probes[tool], OTHER)
        }
        split = {o: (sum(w.values()), beliefs.normalised(w)) for o, w in joint.items()}
        return {o: p for o, (p, _) in split.items() if p > 0}, beliefs.information(chances, split)

    def forecast(self, evidence: Evidence, tool: str) -> Forecast | None:
        if tool in self.remedies:
            risks = {"treating the wrong cause": self._risk_of(evidence, tool)}
            return Forecast(risks=risks, source=self._source(*evidence["seen"]))
        if tool not in self.probes:
            return None
        outcomes, bits = self._split(evidence, tool)
        bits = 0.0 if tool in evidence["seen"] else bits
        return Forecast(outcomes=outcomes, information=bits, source=self._source(tool))

    def _risk_of(self, evidence: Evidence, tool: str) -> float:
        chances = self.chances(evidence)
        return max(0.0, 1 - sum(chances.get(name, 0.0) for name in self.remedies[tool]))

    def _untried(self, evidence: Evidence) -> list[tuple[str, float]]:
        bits = {t: self._split(evidence, t)[1] for t in self.probes if t not in evidence["seen"]}
        return [(tool, gain) for tool, gain in beliefs.likeliest(bits, 5) if gain >= 0.005]

    def unmet(self, evidence: Evidence, tool: str) -> str | None:
        """Why a remedy may not be used yet."""
        if (
            tool not in self.remedies
            or (doubt := self._risk_of(evidence, tool)) <= self.risk + 1e-9
        ):
            return None
        advice = "".join(f"; probe first, with {t}" for t, _ in self._untried(evidence)[:1])
        return (
            f"{tool} treats {' or '.join(self.remedies[tool])}, the risk that the cause is another "
            f"is {beliefs.percent(doubt)}, and at most {beliefs.percent(self.risk)} is allowed"
            f"{advice}"
        )

    def observed(self, evidence: Evidence, tool: str, holds: Callable[[str], bool]) -> Evidence:
        """The evidence after a call. A probe's outcome is its first condition that holds."""
        evidence = {**evidence, "remedy": tool if tool in self.remedies else None}
        if tool not in self.probes:
            return {**evidence, "surprised": False}
        outcome = next(filter(holds, self.probes[tool]), OTHER)
        surprised = beliefs.is_surprising(outcome, self._split(evidence, tool)[0])
        return {**evidence, "seen": {**evidence["seen"], tool: outcome}, "surprised": surprised}

    def missed(self, evidence: Evidence) -> Evidence:
        """The evidence once the goal is seen not to hold after the latest call."""
        failed = filter(None, {*evidence["failed"], evidence["remedy"]})
        return {**evidence, "failed": sorted(failed)}

    def declares(self, call: BoundCall, result: Any) -> bool:
        """Whether a result is one of a probe's outcomes, however much it looks like a fault."""
        for check in self.probes.get(call.tool, ()):
            with suppress(python.CodeError):
                if python.holds(check, {**call.arguments, "result": result}):
                    return True
        return False

    def summary(self, evidence: Evidence) -> list[str]:
        source = self._source(*evidence["seen"])
        lines = [f"Cause: {beliefs.listed(self.chances(evidence))}{source and f' ({source})'}"]
        if untried := self._untried(evidence):
            lines.append(f"Untried probes, best first: {', '.join(tool for tool, _ in untried)}")
        return lines


def _key(tool: str, check: str, name: str) -> str:
    return f"{tool} {name} {check}"


def _mapping(what: str, given: Any) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise InputError(f"{what} must be a mapping with names as its keys.")
    return given


def _priors(given: Any) -> dict[str, float]:
    """A list of names makes them equally likely."""
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given, 1 / max(1, len(set(given))))
    given = _mapping("hypotheses", given)
    priors = {name: probability(f"The prior of {name}", p) for name, p in given.items()}
    if not 2 <= len(priors) <= MOST_HYPOTHESES or OTHERWISE in priors:
        raise InputError(f"Give 2 to {MOST_HYPOTHESES} hypotheses, and call none {OTHERWISE}.")
    if abs((total := sum(priors.values())) - 1) > 10 * _SLACK + 1e-9:
        raise InputError(f"The priors of the hypotheses sum to {total:.4g}, and must sum to 1.")
    return {name: prior / total for name, prior in priors.items()}
