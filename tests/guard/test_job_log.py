"""The record of jobs, on a virtual clock."""

from awayrun.guard import jobs as job_store
from awayrun.guard.jobs import Event
from support.guarding import NOON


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
