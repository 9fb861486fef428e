"""The graphs that `langgraph.json` serves. No model is built until a run needs it."""

import os

from .deliberation import deliberation_graph
from .offer import FILE_VARIABLE, read_offer
from .served_kit import served_kit
from .solver import solver_graph
from .vote import vote_graph

_offer = read_offer(os.environ.get(FILE_VARIABLE))

solve = solver_graph(served_kit(_offer, solves=True))
deliberate = deliberation_graph(served_kit(_offer, solves=False))
vote = vote_graph(served_kit(_offer, solves=False))
