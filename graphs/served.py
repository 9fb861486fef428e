"""The graphs that `langgraph.json` serves. No model is built until a run needs it."""

import os

from .deliberation import deliberation_graph
from .server_config import FILE_VARIABLE, read_config, server_setup
from .solver import solver_graph
from .vote import vote_graph

# The settings that bear on one question. The others are about steps and rows.
_VOTE_SETTINGS = (
    *("strategy", "margin", "target", "seed"),
    *("service_tier", "thinking_level", "max_reply_tokens", "max_calls", "max_cost"),
)
_DEBATE_SETTINGS = (*_VOTE_SETTINGS, "workers", "advocates", "rounds")

_config = read_config(os.environ.get(FILE_VARIABLE))

solve = solver_graph(server_setup(_config, solves=True))
deliberate = deliberation_graph(server_setup(_config, solves=False, uses=_DEBATE_SETTINGS))
vote = vote_graph(server_setup(_config, solves=False, uses=_VOTE_SETTINGS))
