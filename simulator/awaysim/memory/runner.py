"""Runs a scenario in memory and writes down what came of it."""

from awayrun.errors import OperatorError
from awayrun.night.journal import log_line, read_events, read_state
from awayrun.night.loop import run_night
from awayrun.report.contents import Report
from awaysim.fakes.machine import Life
from awaysim.fakes.ports import MemoryFiles
from awaysim.fakes.trees import difference
from awaysim.judging.record import LaunchRecord, NightRecord
from awaysim.memory.jobs import Crontab
from awaysim.memory.observer import Observer
from awaysim.memory.world import MARKER, Watchdog, World
from awaysim.scenario.model import Scenario


def simulate(
    scenario: Scenario, observer: Observer | None = None, watchdog: Watchdog = run_night
) -> World:
    """Run a scenario and return the world as the night left it, which `record_of` reads out."""
    observer = observer or Observer()
    world = World(scenario, watchdog, observer)
    for job in scenario.jobs:
        Crontab(world, job)
    observer.began(world)
    world.run()
    observer.finished()
    return world


def record_of(world: World) -> NightRecord:
    places, repository = world.places, world.repository
    bystander = Life(world.machine, is_watchdog=False)
    files = MemoryFiles(bystander)

    def text(path: str) -> str | None:
        data = files.read(path)
        return None if data is None else data.decode(errors="replace")

    problems = list(world.problems)
    try:
        events = [event for _, event in read_events(files, places.journal)]
    except OperatorError as error:
        events, problems = [], [*problems, str(error)]
    queue = world.queue.parse()
    return NightRecord(
        finished_at=world.wall_time,
        exit_status=world.exit_status,
        stop=text(places.stop),
        rows=queue.rows if queue else (),
        events=events,
        log=text(places.log) or "",
        timeline=timeline(world),
        launches=[
            LaunchRecord(
                at,
                run.launch,
                run.row.id if run.row else run.launch.subject,
                prompt.decode(errors="replace"),
                " ".join(process.command.argv),
            )
            for at, process, run, prompt in world.launches
        ],
        notifications=world.machine.notices,
        spend_usd=world.spend_usd,
        billed_usd=world.billed_usd,
        files=repository.tree(repository.tip()),
        commits=len(repository.commits_since(repository.history()[0].id)),
        kept={
            ref: sorted(difference(repository.tree(repository.parent(ref)), repository.tree(ref)))
            for ref in repository.kept
        },
        report=text(places.report) or text(places.stray_report),
        run_files=world.disk.texts_under(world.settings.run_dir),
        breaker_is_open=bool(world.circuit(bystander).peek().holds),
        jobs=world.jobs,
        survivors=sum(each.command.marker != MARKER for each in world.machine.running.values()),
        untriggered=world.outside.untriggered,
        problems=problems,
    )


def timeline(world: World) -> list[str]:
    """Return the lines of watchdog.log, with the simulator's own among them, marked by `*`."""
    log, lines, start = world.disk.read(world.places.log), [], 0
    for offset, at, text in world.notes:
        lines += log[start:offset].decode(errors="replace").splitlines()
        lines.append(log_line(at, f"* {text}", world.zone))
        start = offset
    return lines + log[start:].decode(errors="replace").splitlines()


def story_of(world: World) -> Report:
    """Return the night as the report sees it. Raise OperatorError if the journal is damaged."""
    files = MemoryFiles(Life(world.machine, is_watchdog=False))
    queue = world.queue.parse()
    return Report(
        read_state(files, world.places.journal),
        queue.rows if queue else (),
        world.wall_time,
        world.zone,
        is_alive=False,
        settings=world.settings,
    )
