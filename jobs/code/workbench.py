"""What the engine needs from a code job. A commit of None is the one that the job began from."""

from collections.abc import Sequence
from typing import Protocol

from ...state.errors import Illegal
from ...state.trials import Outcome, Patch, Survey


class Unseen(Illegal):
    """A worker would replace a file that it was not shown whole."""


class Workbench(Protocol):
    @property
    def survey(self) -> Survey: ...

    def begin(self, task: str, steps: Sequence[str]) -> list[str]:
        """Try the tests as they are. Returns the files of a migration, or raises `InputError`."""
        ...

    def assumptions(self) -> list[str]:
        """What was assumed in order to read the files so far."""
        ...

    def outcome(self, commit: str | None) -> Outcome: ...

    def text(self, commit: str | None, path: str) -> str | None:
        """As a worker sees it, with plain line ends and its secrets masked. None if it cannot."""
        ...

    def shown(self, commit: str | None, path: str | None, said: str, output: str, room: int) -> str:
        """For a prompt, in `room` tokens: the tests' output, and this file or else those that the
        user's words and the output point to."""
        ...

    def look(self, commit: str | None, actions: Sequence[str], room: int) -> str | None:
        """What the actions find, in `room` tokens, if all of them only look. Raises `Illegal`."""
        ...

    def read(
        self,
        commit: str | None,
        actions: Sequence[str],
        path: str | None,
        seen: Sequence[str] | None = None,
    ) -> Patch:
        """The patch that the actions make. Raises `Illegal`.

        `path` is the one file that they may change. `seen` is the prompt that they answer, if a
        model wrote them.
        """
        ...

    def trials(self, commit: str | None, patches: Sequence[Patch]) -> list[Outcome]: ...

    def tampering(self, commit: str | None, patch: Patch) -> str | None:
        """Why the report on a patch is not to be believed."""
        ...

    def sample_test(self, commit: str | None) -> str | None:
        """The test file that advocates' tests would be added to, if there is one that runs."""
        ...

    def probed(
        self, commit: str | None, patches: Sequence[Patch], programs: Sequence[str]
    ) -> list[list[bool]]:
        """For each patch, whether it passes each of the advocates' tests."""
        ...

    def keep(self, commit: str | None, patch: Patch, outcome: Outcome, message: str) -> str:
        """The new commit, which is on no branch until it is published."""
        ...

    def publish(self, commit: str | None) -> None:
        """Set the job's branch to a commit. Raises `PauseRun` if the user is at work on it."""
        ...
