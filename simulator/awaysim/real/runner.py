"""Runs a scenario as real processes, and writes down what came of it."""

import os
from pathlib import Path

from awayrun.errors import OperatorError
from awayrun.report.contents import Report
from awayrun.report.rows import ReadDiff
from awayrun.stores.journal import read_events, read_ledger
from awayrun.system.git.names import kept_refs
from awayrun.system.git.workspace import GitWorkspace
from awaysim.judging.record import LaunchRecord, NightRecord
from awaysim.real.cast import Cast
from awaysim.real.night import RealNight
from awaysim.real.stage import Stage
from awaysim.scenario import setup
from awaysim.scenario.model import Scenario
from awaysim.stub.night import files, read_queue


def perform(scenario: Scenario, cast: Cast, folder: Path) -> RealNight:
    """Everything is made under `folder`, and stays there."""
    night = RealNight(Stage(scenario, folder))
    night.run(cast)
    return night


def record_of(night: RealNight) -> NightRecord:
    stage, problems = night.stage, list(night.problems)
    places, git, state = stage.places, stage.git, night.books.read()
    try:
        events = [event for _, event in read_events(files, places.journal)]
    except OperatorError as error:
        events, problems = [], [*problems, str(error)]
    queue = read_queue(places, stage.calendar.zone)
    paths = git.fields("ls-tree", "-rz", "--name-only", stage.branch)
    refs = git.text("for-each-ref", "--format=%(refname)", kept_refs(stage.branch)).split()
    work = (f"{stage.base}..{stage.branch}", "--", f":!{setup.run_folder(stage.calendar)}")
    run_dir = Path(stage.settings.run_dir)
    return NightRecord(
        finished_at=night.wall_time,
        exit_status=night.exit_status,
        stop=_text(places.stop),
        rows=queue.rows if queue else (),
        events=events,
        log=_text(places.log) or "",
        timeline=night.timeline,
        launches=[
            LaunchRecord(
                start.at,
                start.launch,
                start.row.id if start.row else start.launch.subject,
                _text(f"{places.scratch}/{start.launch.tag}.prompt.md") or "",
                start.arguments,
            )
            for start in night.books.starts()
        ],
        notifications=night.notices,
        spend_usd=state.spend_usd,
        billed_usd=state.billed_usd,
        files={
            path: git.run("cat-file", "blob", f"{stage.branch}:{path}").decode(errors="replace")
            for path in paths
            if path in stage.scenario.expect.files
        },
        commits=int(git.text("rev-list", "--count", *work)),
        kept={ref: git.fields("diff", "-z", "--name-only", f"{ref}^", ref) for ref in refs},
        report=_text(places.report) or _text(places.stray_report),
        run_files={
            path.relative_to(run_dir).as_posix(): _text(path) or ""
            for path in run_dir.rglob("*")
            if path.is_file()
        },
        breaker_is_open=bool(night.outside.circuit().peek().holds),
        jobs={},
        survivors=night.survivors,
        untriggered=night.outside.untriggered,
        problems=problems,
    )


def story_of(night: RealNight) -> Report:
    places, zone = night.stage.places, night.stage.calendar.zone
    queue = read_queue(places, zone)
    ledger = read_ledger(files, places.journal)
    rows, settings = queue.rows if queue else (), night.stage.settings
    return Report(ledger, rows, night.wall_time, zone, is_alive=False, settings=settings)


def diffs_of(night: RealNight) -> ReadDiff:
    settings = night.stage.settings
    return GitWorkspace(settings.worktree, settings.run_dir, settings.scratch).diff


def _text(path: str | Path) -> str | None:
    data = files.read(os.fspath(path))
    return None if data is None else data.decode(errors="replace")
