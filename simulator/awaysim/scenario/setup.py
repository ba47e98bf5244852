"""What every way of running a scenario derives from it before the night begins."""

from datetime import datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from awayrun.config.env_file import make_settings
from awayrun.config.settings import Settings
from awayrun.text.times import parse_moment
from awaysim.scenario.model import Scenario

USUAL_NIGHT = "8h"
RUNNERS_KEYS = ("WORKTREE", "RUN_DIR", "SCRATCH", "CLAUDE", "CODEX")
HOME = "/home/operator"
SELF_CLAIMING_TEMPLATE = """\
# orchestrate
You are {{TAG}}. Holding {{QUEUE_LOCK}}, claim the first claimable row of {{RUN_DIR}}/queue.md.
Do its work, commit it on {{BRANCH}}, and mark the row.
"""


class Calendar(NamedTuple):
    start: float  # It is in epoch seconds.
    zone: tzinfo

    @classmethod
    def of(cls, scenario: Scenario) -> "Calendar":
        zone = ZoneInfo(scenario.zone)
        start = datetime.fromisoformat(scenario.start)
        return cls((start if start.tzinfo else start.replace(tzinfo=zone)).timestamp(), zone)

    @property
    def date(self) -> str:
        return f"{datetime.fromtimestamp(self.start, self.zone):%Y-%m-%d}"

    def moment(self, when: float | str) -> float:
        """Return a moment in epoch seconds. A time with no date is the next such time."""
        if isinstance(when, str):
            return parse_moment(when, self.start - 1, self.zone)
        return self.start + when


def setting_texts(scenario: Scenario, calendar: Calendar, root: str) -> dict[str, str]:
    """Return the keys and values of away.env, for a repository at `root`/repo."""
    worktree = f"{root}/repo-worktrees/away-{calendar.date}"
    return {
        "WORKTREE": worktree,
        "RUN_DIR": f"{worktree}/{run_folder(calendar)}",
        "SCRATCH": f"{worktree}-run",
        "STOP_AT": USUAL_NIGHT,
        **scenario.settings,
    }


def settings_of(scenario: Scenario, calendar: Calendar, root: str = HOME) -> Settings:
    return make_settings(setting_texts(scenario, calendar, root), {"HOME": HOME}, *calendar)


def run_folder(calendar: Calendar) -> str:
    return f"my-projects/away/{calendar.date}"


def scratch_files(scenario: Scenario) -> dict[str, str]:
    template = {"entry-prompt.md": SELF_CLAIMING_TEMPLATE} if scenario.self_claiming else {}
    return {**template, **scenario.scratch}
