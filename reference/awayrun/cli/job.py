"""`away job`: scheduled commands that run under the guard."""

import argparse
import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from unicodedata import normalize

from awayrun.core.text.one_line import one_line
from awayrun.core.text.times import format_moment, parse_duration, parse_moment
from awayrun.errors import OperatorError
from awayrun.guard.program import NAME as GUARD_NAME
from awayrun.guard.program import REAL_VARIABLE, find_claude
from awayrun.ports.scheduler import JOB_PREFIX, Scheduler, Task
from awayrun.stores.jobs import Job, Jobs
from awayrun.stores.layout import STATE_FOLDER
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles
from awayrun.system.locks import SystemLocks
from awayrun.system.schedulers.choose import default_scheduler
from awayrun.system.schedulers.environment import task_environment
from awayrun.system.schedulers.records import key_of

HEALTH_TASK = f"{JOB_PREFIX}-health"  # No label starts with a dash.
HEALTH_AT = (9, 0)
DAY_SECONDS = 86_400
TIME_OF_DAY = r"\d\d?(:\d\d(:00)?)? ?([ap]\.?m\.?)?|noon|midnight"
LINE_CHARACTERS_MAX = 300
LOGIN_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list, json=False)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")

    usage = "%(prog)s LABEL (--every INTERVAL | --at TIME) [--wait | --catch-up] -- COMMAND ..."
    add = actions.add_parser("add", usage=usage, help="schedule a job, or replace one")
    add.set_defaults(action=_add, on_open="skip")
    add.add_argument("label", metavar="LABEL", help="the job's name in logs and notifications")
    when = add.add_mutually_exclusive_group(required=True)
    when.add_argument("--every", metavar="INTERVAL", help="such as 15m, 1h or 6h")
    when.add_argument("--at", metavar="TIME", help="daily, such as 06:00")
    on_open = add.add_mutually_exclusive_group()
    for choice, meaning in {
        "wait": "while the breaker is open, wait for it to close instead of skipping",
        "catch-up": "skip while the breaker is open, and run once when it closes",
    }.items():
        on_open.add_argument(
            f"--{choice}", dest="on_open", action="store_const", const=choice, help=meaning
        )
    # Unlike "+", this form keeps a `--` that belongs to the command.
    add.add_argument("command", metavar="COMMAND", nargs=argparse.PARSER, help="run in this folder")

    listing = actions.add_parser("list", help="show each job and its next firing")
    listing.add_argument("--json", action="store_true", help="print a JSON list")

    remove = actions.add_parser("remove", help="unschedule a job and forget its record")
    remove.set_defaults(action=_remove)
    remove.add_argument("label", metavar="LABEL")


def run(args: argparse.Namespace) -> int:
    jobs = Jobs(os.path.expanduser("~"), SystemFiles(), SystemLocks(), SystemClock())
    args.action(args, default_scheduler(), jobs)
    return 0


def _add(args: argparse.Namespace, scheduler: Scheduler, jobs: Jobs) -> None:
    label = args.label
    if not label or label != label.strip() or label.startswith("-") or not label.isprintable():
        raise OperatorError(f"{label!r} cannot be a label; use a name such as nightly-digest")
    command = _resolved(args.command[1:] if args.command[0] == "--" else args.command)
    argv = [_guard(), "--job", label, "--", *command]
    task = _task(JOB_PREFIX + label, argv, os.getcwd(), f"{GUARD_NAME} --job {label}")
    task, schedule = _timed(task, args.every, args.at)
    warnings = scheduler.check(task) + [
        f"{name} is not passed to the job, which uses the login that claude has stored"
        for name in LOGIN_VARIABLES
        if os.environ.get(name)
    ]
    verb = "Replaced" if scheduler.next_firing(task.name) else "Added"
    scheduler.install(task)
    jobs.declare(
        label,
        interval_seconds=task.every_seconds or DAY_SECONDS,
        schedule=schedule,
        command=tuple(command),
        cwd=task.cwd,
        on_open=args.on_open,
    )
    health = [sys.executable, "-P", "-m", "awayrun", "health", "--notify"]
    daily = _task(HEALTH_TASK, health, os.path.expanduser("~"), "away health --notify")
    scheduler.install(daily._replace(daily_at=HEALTH_AT))
    print(f"{verb} {label} in {scheduler.name}: {schedule}")
    _show(_facts(jobs.find(label) or Job(label), scheduler, [task.name], jobs))
    print(
        "`away health --notify` runs daily at {:02}:{:02} while any job exists.".format(*HEALTH_AT)
    )
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _list(args: argparse.Namespace, scheduler: Scheduler, jobs: Jobs) -> None:
    names = scheduler.names()
    known = {label: Job(label) for label in _labels_in(names)} | {j.label: j for j in jobs.list()}
    listing = [_facts(known[label], scheduler, names, jobs) for label in sorted(known)]
    if args.json:
        print(json.dumps(listing, indent=2))
        return
    if not listing:
        print("No jobs. Add one with `away job add LABEL --every 1h -- COMMAND`.")
    for facts in listing:
        schedule = facts["schedule"] or "not added with `away job add`"
        lost = facts["schedule"] and not facts["scheduled"]
        note = " (gone from the scheduler; add it again)" if lost else ""
        print(one_line(f"{facts['label']}: {schedule}{note}", LINE_CHARACTERS_MAX))
        _show(facts)


def _remove(args: argparse.Namespace, scheduler: Scheduler, jobs: Jobs) -> None:
    name, labels = JOB_PREFIX + args.label, _labels_in(scheduler.names())
    if args.label not in labels and not jobs.find(args.label):
        raise OperatorError(f"no job is called {args.label!r}; `away job list` shows them")
    scheduler.remove(name)
    jobs.forget(args.label)
    for log in (_log_of(name), f"{_log_of(name)}.1"):
        SystemFiles().remove(log)
    if not set(labels) - {args.label}:
        scheduler.remove(HEALTH_TASK)
    if args.label in labels:
        print(f"Removed {args.label}.")
    else:
        print(f"Forgot {args.label}. If a task of your own starts it, remove that too.")


def _resolved(command: list[str]) -> list[str]:
    """A program that is missing now would fail on every firing."""
    if command[0] == "claude":
        return command  # The guard answers to this name inside a job.
    program = shutil.which(command[0])
    if not program and os.name == "posix" and os.path.isfile(command[0]):
        path = shlex.quote(command[0] if "/" in command[0] else f"./{command[0]}")
        raise OperatorError(f"to run that file, name it as {path}, after `chmod +x {path}`")
    if not program:
        raise OperatorError(
            f"{one_line(command[0], 40)!r} is not an executable program; "
            "for a line of shell, write `-- sh -c 'LINE'`"
        )
    return [os.path.abspath(program), *command[1:]]


def _guard() -> str:
    folders = [sysconfig.get_path("scripts"), os.path.dirname(os.path.realpath(sys.argv[0]))]
    found = shutil.which(GUARD_NAME, path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if not found:
        raise OperatorError(f"{GUARD_NAME} is not beside `away` or on PATH; install awayrun again")
    return os.path.abspath(found)


def _task(name: str, argv: list[str], cwd: str, description: str) -> Task:
    env = task_environment() | {REAL_VARIABLE: find_claude(os.environ)}
    return Task(name, argv, cwd, env, _log_of(name), description=description)


def _timed(task: Task, every: str | None, at: str | None) -> tuple[Task, str]:
    if every is not None:
        try:
            return task._replace(every_seconds=parse_duration(every)), f"every {every.strip()}"
        except ValueError as error:
            raise OperatorError(f"--every: {error}") from None
    time = _time_of_day(at or "")
    return task._replace(daily_at=time), "daily at {:02}:{:02}".format(*time)


def _time_of_day(text: str) -> tuple[int, int]:
    words = normalize("NFKC", text).strip().lower()
    with suppress(ValueError):
        # A moment may also name a day, a zone or a duration, which a daily job cannot keep.
        if re.fullmatch(TIME_OF_DAY, words):
            moment = datetime.fromtimestamp(parse_moment(words, 0, UTC), UTC)
            return moment.hour, moment.minute
    raise OperatorError(f"--at takes a local time of day, such as 06:00 or 6am, not {text!r}")


def _log_of(name: str) -> str:
    return os.path.normpath(os.path.expanduser(f"~/{STATE_FOLDER}/logs/{key_of(name)}.log"))


def _labels_in(names: list[str]) -> list[str]:
    ours = (name for name in names if name.startswith(JOB_PREFIX) and name != HEALTH_TASK)
    return [name.removeprefix(JOB_PREFIX) for name in ours]


def _facts(job: Job, scheduler: Scheduler, names: list[str], jobs: Jobs) -> dict[str, Any]:
    name = JOB_PREFIX + job.label
    last = jobs.events(job.label, since=float("inf"), at_least=1)
    return job._asdict() | {
        "scheduled": name in names,
        "next_firing": scheduler.next_firing(name) if name in names else None,
        "last_event": last[-1]._asdict() if last else None,
        "log": _log_of(name) if name in names else None,
    }


def _show(facts: dict[str, Any]) -> None:
    zone, last = SystemClock().zone, facts["last_event"]
    lines = {
        "command": shlex.join(facts["command"]),
        "folder": facts["cwd"],
        "at a limit": facts["schedule"] and facts["on_open"],
        "next": facts["next_firing"] and format_moment(facts["next_firing"], zone),
        "last": last and f"{format_moment(last['at'], zone)} {_outcome(last)}",
        "log": facts["log"],
    }
    for name, value in lines.items():
        if value:
            print(f"  {name:10}  {one_line(value, LINE_CHARACTERS_MAX)}")


def _outcome(event: dict[str, Any]) -> str:
    words = {"start": "started", "skip": "skipped", "wait": "waiting"}
    outcome = words.get(event["kind"], f"exit {event['exit_code']}")
    return f"{outcome} ({event['reason']})" if event["reason"] else outcome
