"""The verifier's judgement of objections: whether their evidence bears them out."""

from collections.abc import Mapping

from ...state.debate import Evaluation, Objection
from ...state.schemas import RunConfig
from ..domain.evaluator import Evaluator


def refutation(
    evaluator: Evaluator,
    objection: Objection,
    evaluations: Mapping[str, Evaluation],
    header: RunConfig,
) -> str | None:
    """Why an objection's own evidence contradicts it, if it does."""
    attacked = evaluations[objection["against"]]
    offered = evaluations.get(objection["alternative"])
    case = evaluator.case
    system = header.get("system", "")
    source = "\n".join([system, case["context"], case["situation"], *case.get("notes", ())])
    # Words from an image or a PDF cannot be looked up.
    if "media" not in header and _plain(objection["quote"]) not in _plain(source):
        return "its quotation is not in the task"
    if offered and offered["key"] == attacked["key"]:
        return "its alternative has the same outcome"
    if objection["check"]:
        if evaluator.test(objection["check"], attacked) is True:
            return "its check holds of the candidate"
        if offered and evaluator.test(objection["check"], offered) is False:
            return "its alternative fails its own check"
    unfounded = offered and not evidence_of(evaluator, objection, evaluations)
    if unfounded and evaluator.invents(objection["alternative"]) > evaluator.invents(
        objection["against"]
    ):
        return "it has no evidence, and its alternative uses a number that was not given"
    return None


def evidence_of(
    evaluator: Evaluator, objection: Objection, evaluations: Mapping[str, Evaluation]
) -> list[str]:
    """The evidence of a live objection that the machine could confirm."""
    confirmed = [f'The task says "{objection["quote"]}".'] if objection["quote"] else []
    check = objection["check"]
    if check and evaluator.test(check, evaluations[objection["against"]]) is False:
        confirmed.append(f"The candidate fails the advocate's check `{check}`.")
    return confirmed


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip("\"'`“”. ")
