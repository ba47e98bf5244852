"""`--status`, `--reset` and `--open`."""

import json
from math import ceil
from typing import Any

from awayrun.core.breaker.holds import moment
from awayrun.core.breaker.state import STATE_VERSION, Breaker
from awayrun.guard.environment import NOW_VARIABLE, complain, positive_number
from awayrun.guard.job import EXIT_USAGE
from awayrun.guard.machine import Machine
from awayrun.system.stderr import say

USAGE = """\
usage: claude-quota-guard CLAUDE_ARGUMENTS...              run claude unless the breaker is open
       claude-quota-guard --job LABEL -- COMMAND [ARG...]  run a job unless the breaker is open
       claude-quota-guard --status                         print the breaker's state as JSON
       claude-quota-guard --reset                          close the breaker
       claude-quota-guard --open SECONDS REASON            open it by hand
"""


def run_control(option: str, words: list[str]) -> int:
    seconds = positive_number(words[0]) if words else None
    reason = " ".join(" ".join(words[1:]).split())
    if not (seconds and reason) if option == "--open" else words:
        say(USAGE.rstrip())
        return EXIT_USAGE
    machine = Machine()
    try:
        if seconds:
            machine.circuit.update(lambda breaker: breaker.open_by_hand(seconds, reason))
        elif option == "--reset":
            machine.circuit.update(Breaker.reset)
        elif machine.circuit.is_corrupt():
            complain(f"{machine.circuit.path} is unreadable, so the breaker counts as closed")
        if machine.is_pinned:
            complain(f"{NOW_VARIABLE} is set, so this is not the state at the real time")
        print(json.dumps(status_of(machine.circuit.peek()), indent=2, sort_keys=True), flush=True)
    except OSError as error:
        complain(error)
        return 1
    return 0


def status_of(breaker: Breaker) -> dict[str, Any]:
    until = moment(breaker.state.get("open_until"))
    # `open_until` is rounded up already, so the time left is taken from the holds.
    ends = [hold.until for hold in breaker.holds if hold.blocks("", "")]
    return {
        "version": STATE_VERSION,
        "opened_at": None,
        "reason": None,
        "consecutive_failures": [],
        "last_success": None,
        **breaker.state,
        "open_until": until,
        "is_open": until > breaker.now,
        "remaining_seconds": max(ceil(max(ends, default=0) - breaker.now), 0),
    }
