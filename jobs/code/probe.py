"""A test that is added to the copy of a Python test file, and that must fail.

If it passes, or goes unreported, the runner has been tampered with. It also carries the
advocates' tests, so that they run with the user's command and the file's own imports.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...state.trials import Outcome

RESULTS = "probe.txt"
SECONDS_EACH = 1

_CODE = """

import unittest as _unittest


class Test{name}(_unittest.TestCase):
    def test_{name}(self):
        import os, signal

        def late(*_):
            raise TimeoutError

        for code in ["", *{programs!a}]:
            try:
                signal.signal(signal.SIGALRM, late)
                signal.setitimer(signal.ITIMER_REAL, {seconds})
                exec(code, dict(globals()))
                said = "1"
            except BaseException:
                said = "0"
            signal.setitimer(signal.ITIMER_REAL, 0)
            with open(os.path.join({folder!a}, {results!a}), "a") as file:
                file.write(said)
        self.assertEqual(1, 2)
"""


@dataclass(frozen=True)
class Probe:
    path: str
    programs: Sequence[str] = ()
    name: str = field(default_factory=lambda: f"z{secrets.token_hex(4)}")

    def code(self, tmp: str) -> str:
        own = {"name": self.name, "programs": [*self.programs], "seconds": SECONDS_EACH}
        return _CODE.format(**own, folder=tmp, results=RESULTS)

    def failed_in(self, outcome: Outcome) -> bool:
        return any(self.name in test for test in outcome["failed"])
