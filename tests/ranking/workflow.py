from tachava.engine.deciders.cascade import NextStep
from tachava.engine.loop.workflow import Workflow
from tachava.state.escalation import margin_for

from .prompts import placing


class Placing(Workflow):
    """Takes one step for each item but the first."""

    def __init__(self, run, items):
        super().__init__(run)
        self.items = items[1:]

    def start(self, root, steps):
        root["end"] = len(self.items)

    def check_goals(self, working):
        return {"to": "finish"} if working.step == len(self.items) else None

    def next_step(self, working, actions_per_call):
        situation = placing(working.belief, self.items[working.step])
        margin = margin_for(self.run.settings, working.rate, len(self.items))
        case = working.case("step", working.text, situation, margin)
        return NextStep(working.step, case, working.belief, self.run.first_decider)

    def repair(self, working, why):
        return {"to": "finish", "why": f"The items could not be ranked, as {why}."}

    def report(self, working, status):
        return working.belief, " > ".join(working.belief)
