"""The environment of a job whose goal may be a function that gives its reason."""

from ...engine.loop.environment import CheckResult, Environment
from ...engine.runtime.working_state import WorkingState
from ...state.errors import Illegal


class WithReasons(Environment):
    def check(self, working: WorkingState, check: str) -> CheckResult:
        try:
            return CheckResult(working.run.domain._problem(check, working.belief))
        except Illegal as error:
            fault = f"`{check}` cannot be evaluated: {error}"
            return CheckResult(f"cannot be evaluated ({error})", fault=fault)
