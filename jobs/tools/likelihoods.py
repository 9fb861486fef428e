"""Has the planner's model estimate the likelihoods that a diagnosis leaves open."""

from collections.abc import Mapping
from functools import partial
from statistics import median

from ...engine.roles.prompts import one_of, opening, prompt, record, text_of
from ...engine.runtime.working_state import WorkingState
from ...state.beliefs import percent
from .belief import evidence_in, with_evidence
from .diagnosis import Diagnosis, OpenLikelihood
from .toolbox.tool import Tool

SAMPLES = 3
MOST_LISTED = 20
# Words, since a model's digits would only seem more exact. None of them rules anything out.
CHANCES = {
    "very unlikely": 0.05,
    "unlikely": 0.25,
    "even": 0.5,
    "likely": 0.75,
    "very likely": 0.95,
}
_SCHEMA = record("likelihood", likelihood=one_of(CHANCES))
_OPENING = opening(
    "Say how likely an observation is, if a given cause is the true one.",
    [
        ("Cause: flat_tyre\nIs `result < 1` of tyre_pressure?", {"likelihood": "very likely"}),
        ("Cause: flat_tyre\nIs `result == 0` of fuel_level?", {"likelihood": "very unlikely"}),
    ],
)


def estimate(working: WorkingState, diagnosis: Diagnosis, tools: Mapping[str, Tool]) -> None:
    """Add the estimates to the belief, and list each one among the run's assumptions."""
    run, evidence = working.run, evidence_in(working.belief)
    if not (missing := diagnosis.open_likelihoods(evidence)):
        return
    context = working.case("question", working.text, "", 1)["context"]

    def ask(item: OpenLikelihood, agent: int) -> float | None:
        question = f"Cause: {item.hypothesis}\nIs `{item.outcome}` of {item.tool}?"
        tool = f"Tool: {tools[item.tool].signature}"
        tool = run.window.fit(tool, f"the description of the tool {item.tool}", context, question)
        messages = prompt(_OPENING, context, tool, question)
        tag = f"{item.key} {agent}"
        reply = run.sampler.ask("estimate", tag, "planner", messages, _SCHEMA, agent, tier="vote")
        return CHANCES.get(text_of(reply.data or {}, "likelihood"))

    jobs = [partial(ask, item, agent) for item in missing for agent in range(SAMPLES)]
    said = iter(run.sampler.gateway.gather(jobs))
    estimates: dict[str, float] = {}
    caveats: list[str] = []
    for item in missing:
        usable = [chance for _ in range(SAMPLES) if (chance := next(said)) is not None]
        chance = estimates[item.key] = median(usable or [0.5])
        who = "A model estimated" if usable else "For want of a model's estimate, it is assumed"
        caveats.append(
            f"{who} that under {item.hypothesis}, {item.tool} gives `{item.outcome}` with a "
            f"chance of {percent(chance)}"
        )
    if len(caveats) > MOST_LISTED:
        caveats[MOST_LISTED:] = [f"… and {len(caveats) - MOST_LISTED} more such likelihoods"]
    working.goals[0]["caveats"] = list(
        dict.fromkeys([*working.goals[0].get("caveats", ()), *caveats])
    )
    belief = with_evidence(working.belief, {**evidence, "estimates": estimates})
    working.aside(None, belief, run.domain.dump(belief))
