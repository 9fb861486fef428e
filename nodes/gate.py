"""What stands between a decided call and the world: challenges, a review, and approval."""

from collections.abc import Mapping
from itertools import islice, takewhile
from typing import Any

from ..domains.acting import Call
from ..domains.tabular import Tabular
from ..journal.ledger import Ledger
from ..journal.records import StepRecord
from ..state import values
from ..state.errors import RedFlag
from ..state.goals import WORK, Agenda, asking, halted
from ..state.outside import Deed, Request
from . import executor, outside
from .controller import course_of
from .matter import Matter
from .position import Position

# How far back to look for a call that is about to be repeated.
REMEMBERED_EFFECTS = 200
LONGEST_SHOWN = 100_000

_JUST_MADE = "this very call has just been made"
_MADE_EARLIER = "this very call was made earlier"


def hold(
    at: Position, deed: Deed, record: StepRecord, call: Call, reply: Mapping[str, Any]
) -> Agenda | None:
    """What must happen before the call may be made, if anything."""
    domain, again = at.run.acting, executor.acting_on(deed)
    repeat = None if record.by_user else _repeat(at, call)
    made_up = None if record.by_user else domain.challenge(at.belief, record.action, deed["given"])
    challenge = repeat or made_up
    if challenge and not outside.was_told(at, challenge):
        return outside.set_back(at, deed, challenge, challenged=True)
    if challenge:
        record.assumptions.append(f"{challenge}, and the workers kept to `{call.shown}`")
    is_final = call.effect == "irreversible"
    if is_final and outside.reviews(at) and at.outside["reviewed"] < at.step:
        return {"to": "review", "then": dict(again)}
    if unmet := domain.admit(at.belief, call):
        if isinstance(domain, Tabular) and not record.by_user:
            return {"to": "repair", "why": f"`{call.shown}` was not called: {unmet}"}
        if record.by_user or not outside.is_prescribed(at):
            return outside.set_back(at, deed, unmet)
        # Told why, workers would bend the user's step to fit.
        return halted(f"Step {at.step + 1} was not done: {unmet}. Resume once it holds.", WORK)
    needs_approval = call.approve or (is_final and bool(made_up or repeat == _JUST_MADE))
    if needs_approval and not record.by_user and reply.get("ticket") != call.stamp:
        return _approval(at, deed, record, call, challenge)
    return None


def _repeat(at: Position, call: Call) -> str | None:
    """Challenge an effect that stands already, unless a step of the user's asks for it."""
    if call.repeatable or outside.is_prescribed(at):
        return None
    earlier = islice(Ledger(at.run.journal).standing(), REMEMBERED_EFFECTS)
    is_row = isinstance(at.run.domain, Tabular)
    stamps = [e.stamp for e in takewhile(lambda e: not is_row or e.step == at.step, earlier)]
    if call.stamp not in stamps:
        return None
    # After other work, an open job may well need to run its tests or its build again.
    is_close = is_row or at.outside["mending"] or stamps[0] == call.stamp
    return _JUST_MADE if is_close else _MADE_EARLIER


def _approval(
    at: Position, deed: Deed, record: StepRecord, call: Call, challenge: str | None
) -> Agenda:
    debate = at.run.journal.read(record.debate) if record.debate else {}
    objections = [
        objection["flaw"]
        for objection in debate.get("objections", ())
        if objection["id"] not in debate["refuted"]
        and debate["findings"][objection["against"]]["key"] == deed["key"]
    ]
    full = (f"{name}={values.show(v, LONGEST_SHOWN)}" for name, v in call.arguments.items())
    request: Request = {
        "kind": "approval",
        "ticket": call.stamp,
        "action": record.action,
        "call": f"{call.tool}({', '.join(full)})",
        "prediction": deed["prediction"],
        "objections": [*([challenge] if challenge else []), *objections],
    }
    why = f"{deed.get('trouble', '')} `{call.shown}` needs approval.".strip()
    return asking(why, request, executor.acting_on(deed))


def replace(at: Position, deed: Deed, text: object) -> Agenda:
    """Put the user's own action in place of one that awaits approval, if the verifier allows."""
    case = course_of(at).move(at, 1).case
    lenient = {**case, "prescribed": False, "barred": outside.always_barred(at), "refused": {}}
    matter = Matter(at.run.domain, lenient, at.belief)  # pyright: ignore[reportArgumentType]
    try:
        action = matter.read([str(text)])
        finding = matter.examine(action)
        why = finding["veto"] or ("it asks a question" if "missing" in finding else None)
        if why is None:
            record = StepRecord(action, "vote", by_user=True)
            mine = executor.deed_of(at, record, finding, deed["given"])
            return executor.acting_on({**mine, "instead_of": dict(deed)})
    except RedFlag as flag:
        why = str(flag)
    return executor.acting_on({**deed, "trouble": f"Your action was refused: {why}."})
