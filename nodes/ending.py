"""How a run stops: finished, or paused until the user resumes it."""

from typing import Any

from langchain_core.messages import AIMessage
from langgraph.types import interrupt

from ..domains.tabular import RowDomain
from ..journal.assurance import summarise
from ..journal.checked import checked_rows, save_csv
from ..runtime.run import Run
from ..state import outside, values
from ..state.goals import WORK, pending
from ..state.schemas import SolverState, Status
from ..state.text import headline, storable

MOST_FACTS = 20
LONGEST_FACT = 2000


def _standing(state: SolverState, run: Run, status: Status) -> dict[str, Any]:
    run.sampler.save()
    if isinstance(run.domain, RowDomain) and run.book.save_as:
        save_csv(run.journal, state["head"], run.book.save_as)
    assurance, assumptions = summarise(run.journal, state["head"])
    result = values.normalise(run.domain.result(run.domain.load(state["belief"])))
    if isinstance(run.domain, RowDomain) and run.returns_rows and status != "paused":
        result = {**result, "rows": list(checked_rows(run.journal, state["head"]))}
    return {
        "status": status,
        "reason": storable(state["agenda"].get("why", "")) or None,
        "result": values.plain(result),
        "assurance": assurance,
        "assumptions": [*state["goals"][0].get("caveats", ()), *assumptions],
        "usage": run.sampler.meter.usage(),
    }


def finish(state: SolverState, run: Run) -> dict[str, Any]:
    """An agenda with a reason is a failure; only the root goal's closing sends none."""
    why = state["agenda"].get("why")
    output = _standing(state, run, "failed" if why else "succeeded")
    reply = f"Failed. {why}" if why else _told(state, run)
    reply += "".join(f"\nAssumed: {assumption}" for assumption in output["assumptions"])
    return {**output, "messages": [AIMessage(reply)]}


def _told(state: SolverState, run: Run) -> str:
    result = headline(values.normalise(run.domain.result(run.domain.load(state["belief"]))))
    is_empty = isinstance(run.domain, RowDomain) and result == "{}"
    return f"Rows done: {state['step_count']:,}." if is_empty else result


def pause(state: SolverState, run: Run) -> dict[str, Any]:
    """Write the status before the interrupt, so that whoever reads the thread sees it."""
    run.paused.set()
    return _standing(state, run, "paused")


def wait(state: SolverState, run: Run) -> dict[str, Any]:
    """Interrupt. This node runs again from its start on resume, so it does nothing else."""
    agenda, memory = state["agenda"], state["memory"]
    reply = interrupt(pending(agenda))
    resumed = {"status": "running", "reason": None}
    if "request" in agenda and "then" in agenda:
        said = outside.reply_to(agenda["request"], reply)
        return {**resumed, "agenda": {**agenda["then"], "reply": said}}
    if "then" in agenda:
        return {**resumed, "agenda": agenda["then"]}
    answer = reply.get("answer") if isinstance(reply, dict) else reply
    facts = memory["facts"]
    if answer is not None and answer is not True and str(answer).strip():
        told = " ".join(str(answer).split())[:LONGEST_FACT]
        facts = [*facts, f"{agenda.get('question')} The user answered: {told}"][-MOST_FACTS:]
    retry = {**memory, "facts": facts, "epoch": memory["epoch"] + 1}
    if "outside" in memory:
        retry["outside"] = outside.resumed(memory["outside"], answered=facts is not memory["facts"])
    return {**resumed, "agenda": WORK, "memory": retry}
