"""The guard's decisions, on a virtual clock."""

from awayrun.guard.gatekeeper import TERMINAL, Request
from awayrun.outcomes import Outcome, RunFacts
from support.records import HOUR

OK, DOWN, LOGGED_OUT = Outcome("ok"), Outcome("transient"), Outcome("auth")
WAITER = Request("job a", label="a", on_open="wait")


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


def test_a_firing_at_the_reset_does_not_run_beside_the_waiter(world):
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


def test_a_day_without_success_is_told_once_per_silence(world):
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
