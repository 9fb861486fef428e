"""The workflow for a task in words, until the planner has said what kind it is."""

from collections.abc import Sequence

from ...engine.rules.learner import Learner
from ...engine.runtime.working_state import WorkingState
from ...state.goals import WORK, NextNode
from ...state.tiers import margin_for
from . import follow_up
from .prompts import is_told, kind_of, lacking
from .workflow import ListedSteps

_MISSING = "Please give what is missing"


class Triage(ListedSteps):
    def new_learners(self) -> Sequence[Learner]:
        return ()

    def check_goals(self, working: WorkingState) -> NextNode:
        run, root = working.run, working.goals[0]
        has_asked = any(fact.startswith(_MISSING) for fact in working.memory["facts"])
        case = working.case(
            "plan", working.text, working.task_line, margin_for(run.settings, working.rate, 1), ""
        )
        case["id"] += " kind"
        kind = kind_of(run, case, but="fact" if has_asked else None)
        lacks = lacking(run, case) if kind in ("fact", "tool") else ""
        if kind == "fact" and lacks and case["context"] and is_told(run, case, lacks):
            again = kind_of(run, case, but="fact")
            kind = kind if again == "tool" else again
        if kind == "fact":
            return follow_up.ask(working, f"{_MISSING}: {lacks or 'what the task refers to'}.")
        if kind == "tool":
            named = f" ({lacks})" if lacks else ""
            why = (
                f"The task needs a tool or a file that it was not given{named}. "
                "Put the facts in the task itself, or write a task file with `for_each` or `tools`."
            )
            return {"to": "finish", "why": why}
        if kind == "question" or kind == "text":
            root["kind"] = kind
        else:
            root.pop("kind")
        return WORK
