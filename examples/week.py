"""A week's plan under a budget and a timetable: run -f week.yaml. A machine checks all of it."""

from tachava import Domain, Illegal

Plan = dict[str, str]  # the belief: when each wish is booked


class Week(Domain[Plan]):
    task, goal, backtracks = "Book every wish once, within the budget.", "all are booked", True
    rules = "Plan a week, one thing at a time. Write each booking as WISH on DAY TIME."

    def __init__(self, budget: float, free: list[str], wishes: dict[str, dict[str, float]]) -> None:
        self.budget, self.free, self.wishes = budget, free, wishes
        self.step_budget = len(wishes)
        self.choices = [f"{wish} on {time}" for wish, times in wishes.items() for time in times]

    def start(self) -> Plan:
        return {}

    def cost(self, plan: Plan) -> float:
        return sum(self.wishes[wish][time] for wish, time in plan.items())

    def brief(self, belief: Plan) -> str:
        free = [time for time in self.free if time not in belief.values()]
        lines = [f"Money left: {self.budget - self.cost(belief)}", f"Free: {', '.join(free)}"]
        for wish, times in self.wishes.items():
            offers = "; ".join(f"{time} costs {price}" for time, price in times.items())
            lines.append(f"{wish}: booked" if wish in belief else f"{wish}: {offers}")
        return "\n".join(lines)

    def predict(self, belief: Plan, action: str) -> Plan:
        if action not in self.choices:
            raise Illegal("it is not on offer")
        wish, _, time = action.rpartition(" on ")
        if wish in belief:
            raise Illegal(f"{wish} is booked already")
        return {**belief, wish: time}

    def verify(self, belief: Plan, action: str, predicted: Plan) -> list[str]:
        time, over = action.rpartition(" on ")[2], self.cost(predicted) - self.budget
        faults = {
            f"{time} is not free": time not in self.free or time in belief.values(),
            f"it goes {over} over the budget": over > 0,
        }
        return [fault for fault, is_so in faults.items() if is_so]

    def holds(self, check: str, belief: Plan) -> bool:
        return belief.keys() == self.wishes.keys()

    def result(self, belief: Plan) -> dict[str, object]:
        plan = {time: wish for time in self.free for wish in belief if belief[wish] == time}
        return {"plan": plan, "cost": self.cost(belief)}
