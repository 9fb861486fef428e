"""The verifier's judgement of objections: whether their evidence bears them out."""

from collections.abc import Iterator

from ...state.debate import DebateView, Objection
from ...state.quotes import find_quote
from ...state.schemas import RunConfig
from ..domain.evaluator import Evaluator


def refutation(
    evaluator: Evaluator, objection: Objection, view: DebateView, header: RunConfig
) -> str | None:
    """Why an objection's own evidence contradicts it, if it does."""
    against, alternative, quote = objection["against"], objection["alternative"], objection["quote"]
    attacked, offered = view.evaluations[against], view.evaluations.get(alternative)
    is_sought = any(map(str.isalnum, quote)) and not _has_media(evaluator, header)
    if is_sought and not (cited(evaluator, quote, view, header) or _quotes_workers(quote, view)):
        return "its quotation is not in the task or its sources"
    if offered and offered["key"] == attacked["key"] and evaluator.is_same(against, alternative):
        return "its alternative has the same outcome"
    if objection["check"]:
        if evaluator.test(objection["check"], attacked) is True:
            return "its check holds of the candidate"
        if offered and evaluator.test(objection["check"], offered) is False:
            return "its alternative fails its own check"
    is_invented = offered and evaluator.invents(alternative) > evaluator.invents(against)
    if is_invented and not evidence_of(evaluator, objection, view, header):
        return "it has no evidence, and its alternative uses a number that was not given"
    return None


def evidence_of(
    evaluator: Evaluator, objection: Objection, view: DebateView, header: RunConfig
) -> list[str]:
    """The evidence of a live objection, as far as the machine could confirm it."""
    quote, check = objection["quote"], objection["check"]
    evidence = [found] if (found := cited(evaluator, quote, view, header)) else []
    if quote and not found and _has_media(evaluator, header):
        evidence.append(f'It quotes "{quote}", which may be from an attachment.')
    if check and evaluator.test(check, view.evaluations[objection["against"]]) is False:
        evidence.append(f"The candidate fails the advocate's check `{check}`.")
    return evidence


def cited(evaluator: Evaluator, quote: str, view: DebateView, header: RunConfig) -> str | None:
    """A sentence that names the source of a quotation and gives its passage, if it has one."""
    for name, text in _sources(evaluator, view, header) if quote else ():
        if passage := find_quote(quote, text):
            return f'{name} says "{passage}".'
    return None


def _has_media(evaluator: Evaluator, header: RunConfig) -> bool:
    """Whether the models see an image or a PDF, whose words cannot be looked up."""
    return "media" in header or "has_images" in evaluator.case


def _sources(
    evaluator: Evaluator, view: DebateView, header: RunConfig
) -> Iterator[tuple[str, str]]:
    case = evaluator.case
    given = [header.get("system", ""), case["context"], case["situation"], *case.get("notes", ())]
    yield "The task", "\n".join(given)
    if own := header["settings"].get("prompts", {}).get(evaluator.role, {}).get("system"):
        yield "The workers' prompt", own
    yield from (
        (f"The document {own['name']!r}", own["text"]) for own in header.get("documents", ())
    )
    yield from ((f"The result of {own['call']}", own["result"]) for own in view.lookups)
    for evaluation in view.evaluations.values():
        if said := evaluation.get("forecast") or evaluation["summary"]:
            yield "The world model", said


def _quotes_workers(quote: str, view: DebateView) -> bool:
    """An advocate may quote what it attacks. That is no evidence, and no invention either."""
    said = [*view.earlier]
    for p in view.proposals:
        said += [p["action"] or "", p.get("reasoning", ""), *p.get("assumptions", ())]
    return find_quote(quote, "\n".join(said)) is not None
