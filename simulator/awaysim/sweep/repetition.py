"""Spend on work that was done again after an interruption."""

from collections import Counter

from awaysim.claude.actions import Spend
from awaysim.sweep.books import Books
from awaysim.sweep.news import GOES_TO_CHECK, Agent, Listener


class Repetition(Listener):
    """A session's work is done again if it was cut off, and another session then takes it up."""

    def __init__(self, books: Books) -> None:
        super().__init__(books)
        self.repeated: Counter[str] = Counter()  # Whole microdollars, by role.
        self._last: dict[tuple[str, str], tuple[Agent, float]] = {}  # And its session's spend.

    def spent(self, agent: Agent, spend: Spend) -> None:
        if not agent.is_nights or agent.role == "probe":
            return
        last, usd = self._last.get((agent.role, agent.row), (agent, 0.0))
        if last is not agent:
            has_finished = last.run.ending in (*GOES_TO_CHECK, "budget")
            is_same_session = last.launch.session_id == agent.launch.session_id
            # If its result was lost, even its own session is asked for the work again.
            if last.is_unheard if has_finished else not is_same_session:
                self.repeated[agent.role] += round(usd * 1e6)
            if has_finished or not is_same_session:
                usd = 0
        self._last[agent.role, agent.row] = agent, usd + spend.usd
