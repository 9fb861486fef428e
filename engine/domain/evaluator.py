"""A case joined with its domain: how its proposals are read, simulated and verified."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Protocol

from ...state.debate import Evaluation
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal, MissingFact, PartlyIllegal, RedFlag
from ...state.forecast import Forecast, described, dominant, too_risky
from ...state.profile import Profile
from ...state.prompts import Role
from ...state.text import digest
from ...state.user_functions import reasons_in
from .base import WHOLE, Domain, Example, Part

MOST_PLANNED_STEPS = 2000
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class ReadOnlyTools(Protocol):
    """Tools with which the roles of a debate may look things up."""

    @property
    def signatures(self) -> str:
        """The tools as a prompt lists them."""
        ...

    def fetch(self, call: str) -> tuple[str, str]:
        """A call in its one spelling, and its result or its error. Equal calls are made once.

        Raises `Illegal` for a text that is no call of these tools.
        """
        ...


class Evaluator:
    """Reads, simulates and verifies the proposals for one decision: by default, on an action."""

    role: Role = "worker"
    field = "actions"
    most: int | None = 1  # entries in `field` that make one proposal
    extra_reply_tokens = 0  # for a proposal that may be longer than the usual reply
    # Whether a plain vote will do in the place of a debate whose critics could not overrule it.
    may_be_voted = False
    # Whether one of several tied proposals is taken, since it changes nothing in the world.
    takes_best = False
    # What an advocate's check can read, in words.
    checked = "the state after the action"
    # Workers differ by these, since some models ignore temperature.
    styles: Sequence[str] = (
        "Follow the wording closely.",
        "Think first of what is wanted in the end.",
        "Mind the words that are easy to misread.",
        "Try your answer on a small case first.",
        "Find it in two ways, and give the simpler.",
    )
    # The JSON schema of `field`, if that holds one value. The action is then the value as JSON.
    value_schema: Mapping[str, Any] | None = None
    tools: ReadOnlyTools | None = None

    def __init__(
        self, domain: Domain[Any], case: DecisionInput, belief: Any, *, foresees: bool = False
    ) -> None:
        """A debate `foresees`: it weighs forecasts. A vote only keeps to the chance constraints."""
        self.domain = domain
        self.case = case
        self.belief = belief
        self._foresees = foresees

    def without_foresight(self) -> "Evaluator":
        """The same evaluator as a vote uses it."""
        plain = copy(self)
        plain._foresees = False
        return plain

    @property
    def rules(self) -> str:
        return self.domain.rules

    def rules_for(self, profile: Profile) -> str:
        """The rules as a model with this profile is told them."""
        return self.rules

    @property
    def examples(self) -> Sequence[Example]:
        return self.domain.examples

    @property
    def choices(self) -> Sequence[str]:
        return self.domain.choices

    def entries(self, action: str) -> list[str]:
        """An action as a reply would list it."""
        return [action]

    def show(self, action: str) -> str:
        """An action on one line."""
        return action.replace("\n", "\\n")

    def read(self, entries: Sequence[str]) -> str:
        """One proposal from a reply's entries. Raises `RedFlag`."""
        if len(entries) > 1 and not self.case.get("prescribed"):
            entries = entries[:1]
        try:
            return self.domain.parse(_storable("\n".join(entries)))
        except Illegal as error:
            raise RedFlag(str(error)) from None

    def simulate(self, action: str) -> Evaluation:
        """The world model's evaluation of an action."""
        try:
            predicted = self.domain.predict(self.belief, action)
        except PartlyIllegal as refusal:
            return {
                **_evaluation(action, veto=str(refusal)),
                "rest": self.domain.dump(refusal.rest),
            }
        except (Illegal, RedFlag) as refusal:
            return _evaluation(action, veto=str(refusal))
        except MissingFact as question:
            return {**_evaluation("?", summary="it asks the user"), "missing": str(question)}
        key = self.domain.key(action, predicted)
        if settled := self.case.get("settled"):
            parts = self.domain._fields.parts(predicted).items()
            key = digest(ascii([part.key for name, part in parts if name not in settled]))
        text = self.domain.dump(predicted)
        evaluation: Evaluation = {"key": key, "predicted": text, "summary": "", "veto": None}
        if self._foresees and (forecast := self.forecast(action)):
            evaluation["forecast"] = described(forecast)
            if forecast.value is not None:
                evaluation["value"] = forecast.value
        return evaluation

    def forecast(self, action: str) -> Forecast | None:
        """The ways in which a legal action can turn out, if the domain knows them."""
        return self.domain.forecast(self.belief, action)

    def verify(self, action: str, evaluation: Evaluation) -> Evaluation:
        """The evaluation with the verifier's verdict added."""
        verdict: Evaluation = {**evaluation, "verified": True}
        if evaluation["veto"] is not None:
            return verdict
        try:
            if why := self.barred(action, evaluation):
                verdict["veto"] = why
            elif violations := "; ".join(self.violations(action, evaluation)):
                verdict["breaks" if self.case.get("prescribed") else "veto"] = violations
        except Illegal as refusal:
            verdict["veto"] = str(refusal)
            if isinstance(refusal, PartlyIllegal):
                verdict["rest"] = self.domain.dump(refusal.rest)
        return verdict

    def barred(self, action: str, evaluation: Evaluation) -> str | None:
        """Why this decision rules a legal action out, such as that it has failed before."""
        return None

    def violations(self, action: str, evaluation: Evaluation) -> Sequence[str]:
        if evaluation["predicted"] is None:
            return ()
        predicted = self.domain.load(evaluation["predicted"])
        broken = _messages(self.domain.verify(self.belief, action, predicted))
        if broken or not (self.domain.risks or self._foresees):
            return broken
        if (forecast := self.forecast(action)) is None:
            return ()
        if risky := too_risky(forecast, self.domain.risks):
            return risky
        why = _outclassed(self, forecast) if self._foresees else None
        return [why] if why else ()

    def examine(self, action: str) -> Evaluation:
        return self.verify(action, self.simulate(action))

    def outcome(self, evaluation: Evaluation) -> str:
        """The prediction in words."""
        if evaluation["predicted"] is None:
            return evaluation["summary"]
        return evaluation.get("forecast") or self.domain.brief(
            self.domain.load(evaluation["predicted"])
        )

    def is_free_text(self, evaluation: Evaluation) -> bool:
        predicted = evaluation["predicted"]
        return predicted is None or self.domain._fields.is_free_text(
            self.belief, self.domain.load(predicted)
        )

    def is_same(self, action: str, other: str) -> bool:
        """Whether two actions with one key differ in nothing that an objection could be about."""
        return True

    def may_mean_same(self, action: str, other: str) -> bool:
        """Whether two actions with different keys could be one answer in other words."""
        return False

    def is_open(self, action: str) -> bool:
        """Whether an action is in sentences, so that the consolidator may write a better one."""
        return False

    def reworded(self, action: str, wording: str) -> str:
        """An open action in the consolidator's wording, as far as that may replace it."""
        return wording

    def parts(self, evaluations: Mapping[str, Evaluation]) -> dict[str, dict[str, Part]]:
        """The outputs of each action. Unless all have some, each outcome is one whole."""
        domain = self.domain
        predicted = {a: f.get("rest", f["predicted"]) for a, f in evaluations.items()}
        found = {a: domain._fields.parts(domain.load(p)) if p else {} for a, p in predicted.items()}
        if all(found.values()):
            return found
        return {
            a: {
                WHOLE: Part(
                    f["key"],
                    predicted[a] or "",
                    None,
                    bool(predicted[a]) and self.is_free_text(f),
                    len(a.split()),
                )
            }
            for a, f in evaluations.items()
        }

    def amended(self, action: str, evaluation: Evaluation, changes: Mapping[str, Any]) -> str:
        predicted = self.domain.load(evaluation.get("rest", evaluation["predicted"]) or "")
        return self.domain._fields.amended(action, predicted, changes)

    def is_final(self, evaluation: Evaluation) -> bool:
        """Whether nothing can put an action right afterwards, so that it is always debated."""
        return False

    def is_harmless(self, evaluation: Evaluation) -> bool:
        """Whether an action changes nothing in the world, so that it is safe under any belief."""
        return False

    def is_inquiry(self, evaluation: Evaluation) -> bool:
        """Whether an action only fetches information, which the workers then see for themselves."""
        return False

    def is_beyond_doubt(self, action: str) -> bool:
        """Whether a machine can see that advocates would find nothing in an action."""
        return False

    def invents(self, action: str) -> bool:
        """Whether an action rests on something that the case does not give."""
        given = f"{self.case['context']}\n{self.case['situation']}"
        return bool(self.domain._fields.assumed(self.belief, action, given))

    def test(self, check: str, evaluation: Evaluation) -> bool | None:
        """Whether a check holds of the prediction, or None if there is no telling."""
        if evaluation["predicted"] is None:
            return None
        try:
            predicted = self.domain.load(evaluation["predicted"])
            return self.domain.holds(self.domain.parse_check(check), predicted)
        except Illegal:
            return None


class PlanEvaluator(Evaluator):
    """The base of evaluators for the planner's proposals, which have one part on each line."""

    role: Role = "planner"
    field = "steps"
    most = None

    @property
    def rules(self) -> str:
        return self.domain.planning or ""

    @property
    def examples(self) -> Sequence[Example]:
        return self.domain.planning_examples

    @property
    def choices(self) -> Sequence[str]:
        return ()

    def entries(self, action: str) -> list[str]:
        return action.split("\n")

    def show(self, action: str) -> str:
        return action.replace("\n", " | ")

    def forecast(self, action: str) -> None:
        return None

    def invents(self, action: str) -> bool:
        return False

    def read(self, entries: Sequence[str]) -> str:
        if len(entries) == 1:
            entries = re.split(r"\n| \| ", entries[0])
        lines = [" ".join(entry.split()) for entry in entries if entry.strip()]
        if not 0 < len(lines) <= MOST_PLANNED_STEPS:
            raise RedFlag(f"the plan has {len(lines)} steps")
        return _storable("\n".join(lines))

    def simulate(self, action: str) -> Evaluation:
        return _evaluation(action)

    def violations(self, action: str, evaluation: Evaluation) -> Sequence[str]:
        return ()


def _evaluation(key: str, *, summary: str = "", veto: str | None = None) -> Evaluation:
    return {"key": key, "predicted": None, "summary": summary, "veto": veto}


def _messages(said: Any) -> Sequence[str]:
    """What a domain's `verify` returned, as a list."""
    if isinstance(said, list | tuple) and (not said or all(type(item) is str for item in said)):
        return said
    return [reason or "the verifier refuses it" for reason in reasons_in(said)]


def _storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise RedFlag("the action holds a character that is not text")
    return text


def options_of(evaluator: "Evaluator") -> dict[str, Forecast]:
    """The forecast for each of the domain's choices that the verifier would let through."""
    plain = evaluator.without_foresight()
    legal = [action for action in evaluator.choices if plain.examine(action)["veto"] is None]
    return {action: forecast for action in legal if (forecast := evaluator.forecast(action))}


def _outclassed(evaluator: "Evaluator", own: Forecast) -> str | None:
    """Why an action is ruled out, if another is better in every respect."""
    options = options_of(evaluator) if own.reward is not None else {}
    if (rival := dominant(own, options)) is None:
        return None
    return (
        f"its expected reward is {own.reward:.4g}, and `{rival}` is better both now "
        f"({options[rival].reward:.4g}) and later"
    )
