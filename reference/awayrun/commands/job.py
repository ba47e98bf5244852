"""`away job` adds, lists and removes scheduled commands that run under the guard."""

import argparse
import json
import os
import shlex
import sys
from math import ceil
from typing import Any

from awayrun.account.breaker import stored_time
from awayrun.arming.job_tasks import (
    HEALTH_AT,
    HEALTH_TASK,
    health_task,
    job_task,
    labels_in,
    log_of,
    with_program_path,
)
from awayrun.errors import OperatorError
from awayrun.guard.jobs import Job, Jobs
from awayrun.ports import JOB_PREFIX, Scheduler
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks
from awayrun.system.schedulers.port import default_scheduler
from awayrun.text.characters import one_line
from awayrun.text.times import duration, format_moment, parse_duration

DAY_SECONDS = 86_400
LINE_CHARACTERS_MAX = 300
LOGIN_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=_list, json=False)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")

    usage = "%(prog)s LABEL (--every INTERVAL | --at TIME) [OPTIONS] -- COMMAND ..."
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
    add.add_argument(
        "--timeout",
        metavar="DURATION",
        help="end a call of claude after this (default 90m; 0 for never)",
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
    command = with_program_path(args.command[1:] if args.command[0] == "--" else args.command)
    task, schedule = job_task(label, command, args.every, args.at)
    timeout = None if args.timeout is None else _seconds(args.timeout)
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
        timeout_seconds=timeout,
    )
    scheduler.install(health_task())
    print(f"{verb} {label} in {scheduler.name}: {schedule}")
    _show(_facts(jobs.find(label) or Job(label), scheduler, [task.name], jobs))
    print(
        "`away health --notify` runs daily at {:02}:{:02} while any job exists.".format(*HEALTH_AT)
    )
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _seconds(text: str) -> int:
    try:
        return ceil(parse_duration(f"{text}s" if text.strip().isdecimal() else text))
    except ValueError as error:
        raise OperatorError(f"--timeout: {error}") from None


def _list(args: argparse.Namespace, scheduler: Scheduler, jobs: Jobs) -> None:
    names = scheduler.names()
    known = {label: Job(label) for label in labels_in(names)} | {j.label: j for j in jobs.list()}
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
    name, labels = JOB_PREFIX + args.label, labels_in(scheduler.names())
    if args.label not in labels and not jobs.find(args.label):
        raise OperatorError(f"no job is called {args.label!r}; `away job list` shows them")
    scheduler.remove(name)
    jobs.forget(args.label)
    for log in (log_of(name), f"{log_of(name)}.1"):
        SystemFiles().remove(log)
    if not set(labels) - {args.label}:
        scheduler.remove(HEALTH_TASK)
    if args.label in labels:
        print(f"Removed {args.label}.")
    else:
        print(f"Forgot {args.label}. If a task of your own starts it, remove that too.")


def _facts(job: Job, scheduler: Scheduler, names: list[str], jobs: Jobs) -> dict[str, Any]:
    name = JOB_PREFIX + job.label
    last = jobs.events(job.label, since=float("inf"), at_least=1)
    return job._asdict() | {
        "scheduled": name in names,
        "next_firing": scheduler.next_firing(name) if name in names else None,
        "last_event": last[-1]._asdict() if last else None,
        "log": log_of(name) if name in names else None,
    }


def _show(facts: dict[str, Any]) -> None:
    zone, last = SystemClock().zone, facts["last_event"]
    timeout = stored_time(facts["timeout_seconds"])
    lines = {
        "command": shlex.join(facts["command"]),
        "folder": facts["cwd"],
        "at a limit": facts["schedule"] and facts["on_open"],
        "timeout": "none" if facts["timeout_seconds"] == 0 else timeout and duration(timeout),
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
