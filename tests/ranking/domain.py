from tachava import Domain, Illegal

from .prompts import RULES
from .workflow import Placing


class Ranking(Domain[list[str]]):
    """A belief is the ranking so far, and an action is the place of the next item."""

    rules = RULES

    def __init__(self, items):
        self.items = items

    def start(self):
        return self.items[:1]

    def predict(self, belief, action):
        if not (action.isdecimal() and 1 <= int(action) <= len(belief) + 1):
            raise Illegal(f"the places are 1 to {len(belief) + 1}")
        place = int(action) - 1
        return [*belief[:place], self.items[len(belief)], *belief[place:]]

    def _workflow(self, run, kind, has_steps):
        return Placing(run, self.items)
