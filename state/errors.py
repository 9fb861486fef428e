"""The ways in which work stops early."""


class InputError(ValueError):
    """The task, a file or the configuration is wrong. The message says where, and what to do."""


class RedFlag(Exception):
    """A model's reply is unusable: it is thrown away, never mended."""


class Illegal(Exception):
    """The world model cannot carry an action out. The message goes back to the worker."""


class MissingFact(Exception):
    """An action needs a fact that only the user has. The message is the question."""


class PauseRun(Exception):
    """No model call can be made for now (budget, quota, outage), so the run pauses."""


class Cancelled(Exception):
    """The caller went away, so threads that are still working must stop."""
