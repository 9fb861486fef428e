"""The graphs that `langgraph.json` serves. No model is built until a run needs it."""

import os

from .deliberation import deliberation_graph
from .server_config import FILE_VARIABLE, read_config, server_setup
from .solver import solver_graph
from .vote import vote_graph

_config = read_config(os.environ.get(FILE_VARIABLE))

solve = solver_graph(server_setup(_config, solves=True))
deliberate = deliberation_graph(server_setup(_config, solves=False))
vote = vote_graph(server_setup(_config, solves=False))
