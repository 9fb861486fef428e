"""The graphs that `langgraph.json` serves. No model is built until a run needs it."""

import os

from .deliberation import create_deliberation
from .solver import create_solver
from .vote import create_vote

_model = os.environ.get("TACHAVA_MODEL") or None

solve = create_solver(_model)
deliberate = create_deliberation(_model)
vote = create_vote(_model)
