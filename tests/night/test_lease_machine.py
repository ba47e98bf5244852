"""The queue, the journal and the planner together, under any order of events and lost writes."""

from datetime import UTC

from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from awayrun.account.breaker import Breaker
from awayrun.config.settings import Settings
from awayrun.night import events, queue_sync, verdict
from awayrun.night import plan as planner
from awayrun.night.events import RowResult
from awayrun.night.limits import LaunchGate
from awayrun.night.state import NightState, cells_of
from awayrun.queue.table import Queue

START = 1_800_000_000
SETTINGS = Settings("/w", "/w/r", "/s", START + 10**7, lanes=2, max_attempts=2, window_cap_usd=0)
LEASE = SETTINGS.lease_min * 60
QUEUE = b"""Notes | stay.

| id | item | after | status | claimed_by | lease_until | attempts | evidence |
|---|---|---|---|---|---|---|---|
| A | a \\| b |  | pending |  |  | 0 |  |
| B | b | A | pending |  |  | 0 |  |
| C | c |  | claimed | someone | 2027-01-15 09:00 | 1 |  |
"""
DONE = RowResult("done", "verified", "abc")
SPENT = ["ok", "killed", "budget"]
REFUNDED = ["limit", "auth", "usage_error"]


class Leases(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now, self.state, self.file = START, NightState(), QUEUE
        self.spent = {"A": 0, "B": 0, "C": 1}
        self.landed = []

    def record(self, event):
        self.state.apply(self.now, event)

    def caught_up(self):
        queue = Queue.parse(self.file, "queue.md", UTC)
        for name, record in self.state.rows.items():
            row = queue.get(name)
            if queue_sync.is_ours(row, record) and queue_sync.is_behind(
                row, record, self.now, LEASE
            ):
                queue_sync.catch_up(queue, record, self.now, LEASE)
        return queue

    def plan(self, queue):
        busy = [launch.lane for launch in self.state.running.values()]
        gate = LaunchGate(SETTINGS, self.state, Breaker({}, self.now), 0)
        facts = (queue.rows, queue.get, {"": gate}, 2 - len(busy), busy, bool, False, False)
        return planner.next_action(planner.Situation(self.now, SETTINGS, self.state, *facts))

    @rule(seconds=st.sampled_from([1, 60, LEASE]))
    def time_passes(self, seconds):
        self.now += seconds

    @rule()
    def the_queue_is_written(self):
        self.file = self.caught_up().to_bytes()

    @precondition(lambda self: len(self.state.running) < 2)
    @rule(write_is_lost=st.booleans())
    def a_lane_is_free(self, write_is_lost):
        self.now += 1
        self.the_queue_is_written()
        queue = self.caught_up()
        start = self.plan(queue)
        if not isinstance(start, planner.Start):
            return
        row, numbers = start.row, {"iteration": self.state.iteration + 1, "lane": start.lane}
        if row.id not in self.state.held:
            assert row.status == "pending" or row.lease_until <= self.now
            assert set(row.after) <= set(self.landed)
            claim = {"attempt": row.attempts + 1, "gates_none": True, "cells": cells_of(row)}
            self.record(events.Claimed(row.id, **claim, **numbers))
        self.record(events.Launched(row=row.id, role="work", **numbers))
        if not write_is_lost:
            self.the_queue_is_written()

    @precondition(lambda self: self.state.running)
    @rule(data=st.data(), kind=st.sampled_from(SPENT + REFUNDED))
    def a_launch_ends(self, data, kind):
        iteration = data.draw(st.sampled_from(sorted(self.state.running)))
        record = self.state.rows[self.state.running[iteration].row]
        self.the_queue_is_written()
        self.record(events.Ended(iteration, kind, 1))
        self.state.awaits_cli_probe = None
        step = verdict.next_step(record, verdict.Evidence(SETTINGS))
        self.spent[record.id] += kind in SPENT
        if isinstance(step, verdict.Pause):
            self.record(events.Paused(record.id, step.why, ""))
        else:
            result = DONE if isinstance(step, verdict.MakeCandidate) else step.result
            self.record(events.Settled(record.id, result))
            self.landed += [record.id] * (result.status == "done")

    @invariant()
    def one_agent_per_row_and_lane(self):
        running = self.state.running.values()
        assert len({each.row for each in running}) == len({e.lane for e in running}) == len(running)

    @invariant()
    def no_row_lands_twice_or_is_lost(self):
        rows = self.caught_up().rows
        assert sorted(self.landed) == [row.id for row in rows if row.status == "done"]
        assert [row.item for row in rows] == ["a | b", "b", "c"]
        assert self.file.startswith(b"Notes | stay.\n")

    @invariant()
    def attempts_count_what_was_spent_and_a_held_row_has_a_live_lease(self):
        for row in self.caught_up().rows:
            is_held = row.id in self.state.held
            assert row.attempts == self.spent[row.id] + is_held <= SETTINGS.max_attempts
            assert not is_held or (row.status == "claimed" and row.lease_until > self.now)


TestLeases = Leases.TestCase
TestLeases.settings = hypothesis_settings(max_examples=60, stateful_step_count=25)
