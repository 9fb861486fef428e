"""What the engine needs from a code job. A commit of None is the one that the job began from."""

from collections.abc import Sequence
from typing import Protocol

from ..state.trials import Outcome, Patch, Survey


class Workbench(Protocol):
    @property
    def survey(self) -> Survey: ...

    def begin(self, has_steps: bool) -> list[str]:
        """Try the tests as they are. Returns the files of a migration, or raises `InputError`."""
        ...

    def outcome(self, commit: str | None) -> Outcome: ...

    def text(self, commit: str | None, path: str) -> str | None:
        """With plain line ends, or None if there is no such text file."""
        ...

    def shown(self, commit: str | None, path: str | None, said: str) -> str:
        """For a prompt: this file, or else those that seem to bear on what is said."""
        ...

    def read(self, commit: str | None, actions: Sequence[str], path: str | None) -> Patch | str:
        """A patch, or what a look finds. `path` is the file at hand. Raises `Illegal`."""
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
        """Set the job's branch to a commit. Raises `Halt` if the user is at work on it."""
        ...
