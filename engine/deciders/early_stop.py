"""Ends a vote before its margin is reached, where more samples would not make the step safer.

A call that only reads and a question to the user change nothing, and many wordings of them are
right. An action that cannot be taken back is debated anyway, and that debate completes its vote.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from ...state.debate import Evaluation
from ...state.tally import FIRST_SAMPLES, SCATTERED
from ..domain.evaluator import Evaluator


def early_winner(
    evaluator: Evaluator, evaluations: Mapping[str, Evaluation], actions: Sequence[str]
) -> str | None:
    """The action with which a vote may end now, given that of each valid sample so far."""
    keys = {action: evaluations[action]["key"] for action in actions}
    cores = {action: evaluations[action].get("core", keys[action]) for action in actions}
    by_key, by_core = Counter(map(keys.get, actions)), Counter(map(cores.get, actions))
    inquiries = [action for action in actions if evaluator.is_inquiry(evaluations[action])]
    if len(actions) < FIRST_SAMPLES:
        return None
    if not evaluator.case.get("open_choice"):
        # The user's step may name an exact text. Then most samples have it, and the vote goes on.
        is_scattered = len(by_key) > 2 and 2 * max(by_key.values()) <= len(actions)
        is_over = len(by_core) == 1 and len(actions) >= SCATTERED and is_scattered
    elif len(by_core) == 1 and evaluator.is_final(evaluations[actions[0]]):
        return actions[0]
    else:
        lead = 2 * len(inquiries) - len(actions)
        is_over = len(by_core) == 1 or lead >= evaluator.case["margin"]
    if not is_over:
        return None
    return max(inquiries, key=lambda a: (by_core[cores[a]], by_key[keys[a]]), default=None)
