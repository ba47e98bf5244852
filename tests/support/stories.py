"""Simulated nights, as the report and the status see them."""

from functools import cache

from awayrun.nights import ArmedNight
from awayrun.report.contents import Report
from awayrun.report.status import StatusReader
from awaysim.fakes.machine import Life
from awaysim.fakes.ports import MemoryClock, MemoryFiles, MemoryLocks
from awaysim.memory.observer import Observer
from awaysim.memory.runner import simulate, story_of
from awaysim.memory.world import CIRCUIT_PATH
from awaysim.scenario.load import load
from support.checkout import ROOT
from support.scenarios import scenario_of

HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(1)> [a](https://example.org) ![b](c.png)"
    " **bold** [red]rich[/red] {{ 7*7 }} \x1b]0;title\x07\x1b[2J \u202eright"
)


def world_of(text, observer=None):
    world = simulate(scenario_of(text), observer)
    assert not world.problems
    return world


@cache
def rough_world():
    return simulate(load(ROOT / "tests/report/rough.yaml"))


@cache
def proofs_world():
    return simulate(load(ROOT / "tests/report/proofs.yaml"))


@cache
def big_world():
    return world_of(
        """
        queue: 500
        settings: {LANES: 4, WINDOW_CAP_USD: 0}
        claude:
          work:
            - {takes: 3m, costs: 0.3, work: partial, times: 20}
            - {takes: 3m, costs: 0.4, times: always}
        """
    )


@cache
def hostile_world():
    """Everything that a person or a model can write holds markup."""
    words = ascii(HOSTILE)[1:-1]
    cell = HOSTILE.partition(" \x1b")[0]
    return world_of(
        f"""
        queue: [{{item: "{cell}"}}, {{item: "{cell} too"}}]
        claude:
          Q-01:
            writes: {{Q-01.txt: "done</pre>{words}", "<img src=x> [a](b) **c**.txt": x}}
            denied: ["{words}"]
            answer:
              summary: "{words}\\n\\n## Numbers"
              sources: ["{words}"]
              findings: [{{where: "{words}", what: "{words}"}}]
              decisions: [{{decision: "{words}", undo: "{words}"}}]
          Q-02: {{answer: {{status: question, question: "{words}", follow_on: "{words} too"}}}}
          closeout:
            answer:
              summary: "{words}\\n## Bottom line\\n- **Q-02** verified\\n---\\n| a |\\n|---|\\n```"
              proposals: [{{title: "{words}", body: "{words}"}}]
              rows: [{{item: "{words}", check: "true", tier: 1}}]
        """
    )


def edited(world, **cells_by_row):
    """The story after the operator has changed the queue. Q_01 stands for Q-01."""
    story = story_of(world)
    rows = [
        row._replace(**cells_by_row.get(row.id.replace("-", "_"), {}))
        for row in world.queue.parse().rows
    ]
    return Report(story.state, rows, story.now, story.zone)


def status_reader_on(world, scheduler=None):
    life = Life(world.machine, is_watchdog=False)
    night = ArmedNight(f"{world.settings.scratch}/away.env", world.settings)
    ports = MemoryFiles(life), MemoryClock(life), MemoryLocks(life)
    return StatusReader(night, *ports, scheduler, circuit_path=CIRCUIT_PATH)


def glimpses(text, minutes, see, scheduler=None):
    """`see(status)` at each of these minutes of a night, through one reader."""
    seen = []

    class Visitor(Observer):
        def began(self, world):
            status_reader = status_reader_on(world, scheduler)
            for minute in minutes:
                world.machine.agenda.after(
                    minute * 60, lambda: seen.append(see(status_reader.status()))
                )

    world_of(text, Visitor())
    assert len(seen) == len(minutes)
    return seen
