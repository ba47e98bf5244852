"""`away status --all`: every repository's nights and nightly, the jobs and the account."""

import json
import os
import shutil
from collections.abc import Iterator
from textwrap import wrap
from typing import Any

from awayrun import history
from awayrun.arming.running import armed_nights, night_to_stop
from awayrun.commands.nightly import next_and_last, nightly_record
from awayrun.commands.options import checkout_of, load_night
from awayrun.commands.status import has_unmerged, status_reader_for
from awayrun.guard.commands import status_of
from awayrun.guard.machine import Machine
from awayrun.health.checks import (
    JobRecord,
    check_breaker,
    check_job,
    check_scheduler,
    check_windows,
    read_record,
)
from awayrun.health.engines import other_accounts, settings_in_use
from awayrun.nightly.firing import EXPECTED
from awayrun.nightly.records import Nightlies
from awayrun.nights import env_paths_of, name_of
from awayrun.ports import JOB_PREFIX
from awayrun.report.accounts import Usage, by_engine
from awayrun.report.status import status_record
from awayrun.report.wording import plain, short_time, window_name
from awayrun.system.schedulers.port import default_scheduler
from awayrun.text.times import duration

LABEL_COLUMNS = 14
LEAST_COLUMNS = 40
MAX_TEXT_CHARS = 300

Record = dict[str, Any]


def show_everything(as_json: bool) -> None:
    machine = Machine()
    breaker, zone = machine.circuit.peek(), machine.clock.zone
    accounts, findings = [("", machine.circuit, settings_in_use(machine)[0])], []
    for _, circuit, settings in (*accounts, *other_accounts(machine)):
        findings += check_breaker(circuit, zone) + check_windows(circuit, zone, settings)
    repositories = (_repository(machine, checkout) for checkout in _checkouts())
    record = {
        "repositories": [each for each in repositories if each["nights"] or each["nightly"]],
        "jobs": list(_jobs(machine)),
        "account": {
            "breaker": status_of(breaker),
            "findings": [finding._asdict() for finding in findings + check_scheduler()],
        },
    }
    print(json.dumps(record) if as_json else "\n".join(_lines(machine, record)))


def _checkouts() -> list[str]:
    found = {night_to_stop(path).checkout for path in armed_nights().list()}
    found |= {summary.repo for summary in history.saved(None) if not summary.is_cleaned}
    return sorted({*found, *Nightlies().checkouts(), *filter(None, [checkout_of(None)])})


def _repository(machine: Machine, checkout: str) -> Record:
    """Return its nightly, its newest night, and older nights that are unfinished or unmerged."""
    paths, nights = env_paths_of(machine.files, checkout), list[Record]()
    for path in paths:
        try:
            night = load_night(path)
            status = status_reader_for(night).status()
        except EXPECTED as error:
            nights.append({"night": name_of(path), "state": "unreadable", "doing": str(error)})
            continue
        is_over = status.state in ("over", "disarmed")
        unmerged = is_over and bool(has_unmerged(night))
        if unmerged or not is_over or path == paths[-1]:
            report, is_foreseen = status.report, status.forecast and status.outlook
            words = {
                "tally": report.tally,
                "shares": by_engine((it, it.share(report.settings)) for it in report.accounts),
                "outlook": f"Forecast: {status.outlook}" if is_foreseen else "",
            }
            nights.append(status_record(status) | words | {"unmerged": unmerged})
    nightly = Nightlies().find(checkout)
    return {"repo": checkout, "nights": nights, "nightly": nightly and nightly_record(nightly)}


def _jobs(machine: Machine) -> Iterator[Record]:
    now = machine.clock.now()
    for job in machine.jobs.list():
        record = read_record(job, machine.jobs, machine.locks, now)
        finding = check_job(record, now)
        yield record._asdict() | {
            "schedule": job.schedule,
            "next_firing": default_scheduler().next_firing(JOB_PREFIX + job.label),
            "level": finding.level,
            "summary": _last_run(record, now) if finding.level == "fine" else finding.summary,
        }


def _last_run(record: JobRecord, now: float) -> str:
    if record.state != "idle":
        return "waiting for the breaker" if record.state == "waiting" else "running"
    return f"ran {duration(now - record.last_run_at)} ago" if record.last_run_at else "never ran"


def _lines(machine: Machine, record: Record) -> Iterator[str]:
    home = f"{machine.home.replace(os.sep, '/')}/"
    for repository in record["repositories"]:
        path = repository["repo"]
        yield plain(f"~/{path.removeprefix(home)}" if path.startswith(home) else path)
        for night in repository["nights"]:
            yield from _night_lines(night)
        if nightly := repository["nightly"]:
            coming, last = next_and_last(nightly)
            yield from _fact(
                "nightly", nightly["schedule"], f"Next, {coming}", last and f"Last, {last}"
            )
        yield ""
    if not record["repositories"]:
        yield from ("No night and no nightly.", "")
    yield "Jobs" if record["jobs"] else "No jobs."
    for job in record["jobs"]:
        at = job["next_firing"]
        coming = at and f"next {short_time(at, machine.clock.now(), machine.clock.zone)}"
        level = "" if job["level"] == "fine" else f"{job['level'].upper()}: "
        parts = (level + job["summary"], job["schedule"], coming)
        yield from _fact(job["label"], "; ".join(filter(None, parts)))
    yield from ("", "Account")
    for finding in record["account"]["findings"]:
        # "codex quota 5-hour" would not fit the column.
        name = window_name(finding["name"]).replace(" quota ", " ")
        yield from _fact(name, finding["summary"], finding["fix"])


def _night_lines(night: Record) -> Iterator[str]:
    if night["state"] == "unreadable":
        return _fact(night["night"], night["doing"])
    cost = Usage(night["spend_usd"], night["spend_is_estimated"], night["tokens"])
    rows = f"{night['tally']}; {cost}{'; not merged' * night['unmerged']}"
    return _fact(night["night"], night["doing"], rows, *night["shares"], night["outlook"])


def _fact(label: str, *texts: str) -> Iterator[str]:
    """Yield the texts beside their label, wrapped to the terminal."""
    width, indent = (
        max(shutil.get_terminal_size().columns, LEAST_COLUMNS),
        " " * (LABEL_COLUMNS + 4),
    )
    first = f"  {plain(label):{LABEL_COLUMNS}}  "
    for text in filter(None, texts):
        words = plain(text, MAX_TEXT_CHARS)
        yield from wrap(
            words,
            width,
            initial_indent=first,
            subsequent_indent=indent + "  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        first = indent
