"""The guard's decisions and the job log, on a virtual clock."""

from datetime import UTC

import pytest

from awayrun.core.outcome import Outcome, RunFacts
from awayrun.guard.admission import TERMINAL, Admission, Request
from awayrun.stores import jobs as job_store
from awayrun.stores.circuit import Circuit
from awayrun.stores.jobs import Event, Jobs
from awaysim.fakes.clock import MemoryClock
from awaysim.fakes.files import MemoryFiles
from awaysim.fakes.locks import MemoryLocks
from awaysim.fakes.machine import Life, Machine, Witness
from awaysim.fakes.notifier import MemoryNotifier
from support.guarding import NOON

OK, DOWN, LOGGED_OUT = Outcome("ok"), Outcome("transient"), Outcome("auth")
HOUR = 3600
WAITER = Request("job a", label="a", on_open="wait")


class World:
    def __init__(self):
        self.machine = Machine(NOON, UTC, lambda _: None, Witness())
        self.complaints = []
        life = Life(self.machine)
        self.clock, self.files = MemoryClock(life), MemoryFiles(life)
        self.jobs = Jobs("/home", self.files, MemoryLocks(life), self.clock)

    def guard(self, request=None, **fields):
        life = Life(self.machine)
        locks = MemoryLocks(life)
        circuit = Circuit("/home/state", self.files, locks, self.clock, MemoryNotifier(life))
        request = (request or Request("cron"))._replace(**fields)
        return Admission(request, circuit, self.jobs, locks, self.clock, self.complaints.append)

    def meet(self, outcome, times=1, **fields):
        for _ in range(times):
            self.guard(**fields).report_call(outcome, RunFacts(), int(outcome != OK))

    def limit(self, hours, scope="all", **fields):
        self.meet(Outcome("limit", "spent", scope, NOON + hours * HOUR), **fields)

    def titles(self):
        return [title for _, title, _ in self.machine.notices]


@pytest.fixture
def world():
    return World()


def test_jobs_that_fire_together_share_one_probe_and_all_run(world):
    world.meet(DOWN, times=3)
    world.clock.sleep(HOUR)
    guards = [world.guard(label=f"job {n}") for n in range(15)]
    assert [guard.ask().action for guard in guards] == ["probe"] + ["wait"] * 14
    guards[0].report_probe(OK, RunFacts())
    assert {guard.ask().action for guard in guards} == {"go"}


def test_a_slow_probe_is_neither_waited_for_long_nor_repeated(world):
    world.meet(DOWN, times=3)
    world.clock.sleep(20)
    prober, other = world.guard(), world.guard()
    assert (prober.ask().action, other.ask().action) == ("probe", "wait")
    world.clock.sleep(80)
    assert other.ask().action == "skip"
    prober.report_probe(DOWN, RunFacts())
    assert prober.ask().action == "skip"


def test_a_probe_uses_the_limited_model_and_never_an_api_key(world):
    world.limit(hours=48, scope="opus")
    world.clock.sleep(HOUR)
    assert world.guard(metered=True).ask().action == "skip"
    verdict = world.guard().ask()
    assert (verdict.action, verdict.model) == ("probe", "opus")


def test_a_person_may_try_again_right_after_logging_in(world):
    for caller in (TERMINAL, "cron"):
        world.meet(LOGGED_OUT, caller=caller)
    assert world.guard(caller=TERMINAL).ask().action == "go"
    assert world.guard(caller="cron").ask().action == "skip"


def test_b17_a_firing_at_the_reset_does_not_run_beside_the_waiter(world):
    world.limit(hours=1)
    waiter = world.guard(WAITER)
    assert waiter.ask().seconds == HOUR / 2
    world.clock.sleep(HOUR)
    assert world.guard(WAITER).ask().reason == "already-waiting"
    assert waiter.ask().action == "go"
    waiter.report_job(0)
    assert world.guard(WAITER).ask().action == "go"


def test_a_waiter_gives_up_when_its_job_is_removed_or_after_eight_days(world):
    world.limit(hours=1000)
    removed, patient = world.guard(WAITER), world.guard(WAITER, label="b", metered=True)
    assert removed.ask().action == patient.ask().action == "wait"
    assert world.jobs.forget("a")
    assert removed.ask().action == "skip"
    world.clock.sleep(8 * 24 * HOUR)
    assert patient.ask().action == "skip"
    assert [job.label for job in world.jobs.list()] == ["b"]


def test_b16_a_day_without_success_is_told_once_per_silence(world):
    for silences in (1, 2):
        world.meet(OK)
        for _ in range(47):
            world.clock.sleep(HOUR)
            world.meet(Outcome("usage_error"))
        assert world.titles() == ["⚠️ claude-quota-guard: no success for 24 h"] * silences


def test_a_weekly_success_is_no_silence(world):
    for _ in range(3):
        world.meet(OK)
        world.clock.sleep(7 * 24 * HOUR)
    assert world.titles() == []


def test_a_full_disk_is_reported_and_the_breaker_is_still_obeyed(world):
    world.limit(hours=1)
    world.machine.disk.free_bytes = 0
    assert world.guard(label="a").ask().action == "skip"
    world.clock.sleep(HOUR)
    assert world.guard(label="a").ask().action == "go"
    assert world.complaints


def test_the_log_is_bounded_and_keeps_the_newest(world, monkeypatch):
    monkeypatch.setattr(job_store, "MAX_LOG_BYTES", 1000)
    for second in range(200):
        world.jobs.record("a", Event(NOON + second, "end", 0))
    times = [event.at - NOON for event in world.jobs.events("a")]
    assert times == list(range(200 - len(times), 200))
    assert 500 <= len(world.files.read(world.jobs.path("a", "jsonl"))) < 1100


def test_a_torn_line_costs_only_itself(world):
    world.files.append(world.jobs.path("a", "jsonl"), b'{"at":17')
    world.jobs.record("a", Event(NOON, "skip", reason="x"))
    assert world.jobs.events("a") == [Event(NOON, "skip", reason="x")]


def test_any_label_keeps_its_own_record_inside_the_folder(world):
    labels = ["../x", "A", "a", "calls", "日本", "語学", "x" * 500]
    for label in labels:
        world.jobs.record(label, Event(NOON, "start"))
    assert [job.label for job in world.jobs.list()] == sorted(labels)
    assert len({world.jobs.path(label, "").lower() for label in labels}) == len(labels)
    assert ".." not in world.jobs.path("../x", "json")


def test_made_up_labels_push_out_one_another_but_no_declared_job(world, monkeypatch):
    monkeypatch.setattr(job_store, "MAX_UNDECLARED_JOBS", 3)
    world.jobs.declare("kept", interval_seconds=60, command=("a", "b"))
    for number in range(9):
        world.clock.sleep(1)
        world.jobs.record(str(number), Event(NOON, "start"))
    assert [job.label for job in world.jobs.list()] == ["6", "7", "8", "kept"]
    assert world.jobs.find("kept").command == ("a", "b")
