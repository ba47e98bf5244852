"""The hook through which an outsider sees what truly happens, without reading the journal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from awaysim.claude.actions import Spend
from awaysim.claude.run import Run
from awaysim.fakes.machine import Life, Process, Witness
from awaysim.scenario.model import Event, Job
from awaysim.scenario.shell import Effect

if TYPE_CHECKING:
    from awaysim.memory.world import World


class Observer(Witness):
    """Override what you need. Some calls come inside the watchdog's own, so do not raise."""

    def began(self, world: "World") -> None:
        """The night is armed, and nothing has run yet."""

    def watchdog_started(self, life: Life) -> None: ...

    def watchdog_ended(self, life: Life, exit_status: int | None) -> None:
        """None if it was killed."""

    def launched(self, process: Process, run: Run) -> None:
        """claude has started, for the night or for a job."""

    def spent(self, process: Process, run: Run, spend: Spend) -> None: ...

    def edited(self, process: Process, path: str, text: str | None) -> None:
        """claude has changed a file where it runs. None: it deleted the file."""

    def checked(self, process: Process, files: Mapping[str, str], effect: Effect) -> None:
        """A shell line has started on these files, and will have this effect if it is let run."""

    def happened(self, event: Event) -> None:
        """An outside event has taken effect."""

    def skipped(self, job: Job) -> None: ...

    def finished(self) -> None:
        """Nothing more will happen."""
