"""The morning report in Markdown, built from the journal and the queue."""

from collections.abc import Sequence
from datetime import tzinfo

from awayrun.core.ledger import Ledger
from awayrun.core.queue.row import Row


class Morning:
    def __init__(
        self, ledger: Ledger, rows: Sequence[Row], now: float, zone: tzinfo, queue_problem: str = ""
    ) -> None:
        self._ledger = ledger
        self._rows = rows

    def facts(self) -> str:
        """For the close-out's prompt."""
        return "".join(f"- {row.id} {row.status}: {row.evidence}\n" for row in self._rows)

    def markdown(self) -> str:
        return f"# Morning report\n\n**{self._ledger.closing}**\n\n{self.facts()}"

    def notification(self) -> tuple[str, str]:
        return "awayrun: the night is over", self._ledger.closing
