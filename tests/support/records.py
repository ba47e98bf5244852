"""Settings, launches, rows and states for tests of the night's pure decisions."""

from awayrun.config.settings import Settings
from awayrun.night.state import Launch, NightState, RowState
from awayrun.night.verdict import Evidence, next_step
from awayrun.queue.row import Row

T = 1_800_000_000
HOUR = 3600


def settings(**changes):
    return Settings("/nights/shop", "/run", "/scratch", T + 8 * HOUR)._replace(**changes)


def having(thing, **fields):
    for name, value in fields.items():
        getattr(thing, name)  # A misspelt field raises.
        setattr(thing, name, value)
    return thing


def launch(**fields):
    made = Launch()
    made.iteration, made.role, made.started_at, made.kind = 1, "work", T, "ok"
    return having(made, **fields)


def row(row_id="Q-01", **cells):
    return Row(row_id, "Fix the cart")._replace(**cells)


def record(claimed=None, run=None, **fields):
    """A row on its first attempt, after one launch."""
    made = RowState(claimed or row(attempts=1))
    made.tags, made.launches = ["iter-001"], [run or launch()]
    return having(made, **fields)


def night_state(**fields):
    return having(NightState(), **fields)


def step_for(known, **evidence):
    """Return the verdict's next step for a row whose agent has just finished."""
    known.stage = "agent_done"
    return next_step(known, Evidence(settings(), **evidence))
