"""Each command as a whole process, in start-ups of a bare interpreter. Needs Linux.

Run it with the interpreter that has awayrun installed: python benchmarks/commands.py
It exits 1 if a target is missed. On a busy machine, `--cpu` gives steadier figures.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from rig import AWAY, GUARD, RESULT, TOOL_RESULT, Rig, children_cpu_seconds, peak_mib, write_files

from awayrun.guard.jobs import Event, Jobs
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles, SystemLocks

WAITING_SECONDS = 40
WORK = f"""[ $AWAY_ROW ] && echo -n "$EPOCHREALTIME " >> ~/stamps
[ $AWAY_ROW ] && mkdir -p out && echo ok > out/$AWAY_ROW
[ $AWAY_ROW ] && read -r usage < /proc/$PPID/stat && echo "$usage" >> ~/usage
echo '{RESULT}'
[ $AWAY_ROW ] && echo $EPOCHREALTIME >> ~/stamps; exit 0"""

missed = []


def show(name: str, value: float, unit: str = "start-ups", target: float | None = None) -> None:
    verdict = "" if target is None else f"target {target:.3g}: "
    if target is not None:
        verdict += "met" if value <= target else "MISSED"
        missed.extend([name] * (value > target))
    print(f"{name:52}{value:8.{1 if value >= 1 else 3}f} {unit:10} {verdict}", flush=True)


def turn_around(rig: Rig, rows: int, files: int, arming_target: float | None = None) -> float:
    """From one agent's exit to the next one's start: the check, the commit and the claim."""
    rig.make_repo(files)
    rig.stub(WORK)
    size = f"{rows:,} rows, {files:,} files"
    show(f"away arm ({size})", rig.seconds(*rig.arming(rows, "--lanes", "1")), "s", arming_target)
    bare = [rig.start_up()]
    rig.run(*rig.watchdog)
    bare.append(rig.start_up())
    if rig.clock is children_cpu_seconds:
        # Fields 14 to 17 are the ticks of the watchdog and of its children that have ended.
        usage = (rig.root / "home/usage").read_text().splitlines()
        ticks = [sum(map(int, line.rpartition(")")[2].split()[11:15])) for line in usage]
        seconds = (ticks[-1] - ticks[1]) / (rows - 2) / os.sysconf("SC_CLK_TCK")
        return seconds / statistics.mean(bare)
    lines = (rig.root / "home/stamps").read_text().splitlines()
    starts, ends = zip(*(map(float, line.split()) for line in lines), strict=True)
    assert len(starts) == rows
    gaps = [start - end for start, end in zip(starts[1:], ends, strict=False)]
    return statistics.median(gaps) / statistics.mean(bare)


def morning(rig: Rig, rows: int) -> None:
    for words, target in (
        (("status", "--json"), 5 if rows < 100 else None),
        (("status", "--all"), None),
        (("history",), None),
        (("queue", str(rig.queue)), None),
        (("report",), None),
        (("report", "--html", str(rig.root / "page.html")), None),
        (("add", "One more", "--check", "true", "--queue", str(rig.queue)), None),
    ):
        name = " ".join(word for word in words[:2] if word.startswith("--") or word == words[0])
        show(f"away {name} ({rows:,} rows)", rig.start_ups(AWAY, *words), target=target)
    for words in (("drop", "Q-2"), ("merge",), ("clean",)):
        show(f"away {words[0]} ({rows:,} rows)", rig.start_ups(AWAY, *words, runs=1))


def nights(rig: Rig) -> None:
    usual = turn_around(rig, 30, 100, arming_target=5)
    show("row to row (30 rows)", usual, target=12)
    morning(rig, 30)
    large = Rig(rig.root / "large")
    show("row to row (300 rows)", turn_around(large, 300, 100), target=1.5 * usual)
    morning(large, 300)


def evening(rig: Rig) -> None:
    """A nightly, and the status of a night whose third row is being worked, with its forecast."""
    for rows in (30, 300):
        rig = Rig(rig.root / str(rows))
        rig.make_repo(100)
        rig.stub(f"[[ $AWAY_ROW = Q-3 ]] && touch ~/working && exec sleep 600\n{WORK}")
        rig.keep_crontab()
        arming = rig.arming(rows, "--lanes", "1")
        hours = f"{(time.localtime().tm_hour + 6) % 24}:00", "--stop-at", "8h"
        setting = AWAY, "nightly", "--queue", str(rig.root / "queue.md"), "--at", *hours
        show(f"away nightly --at ({rows} rows)", rig.start_ups(*setting, runs=1))
        show(f"away nightly ({rows} rows)", rig.start_ups(AWAY, "nightly"))
        firing = AWAY, "nightly", "--fire", str(rig.repo)
        show(f"a nightly's firing with nothing due ({rows} rows)", rig.start_ups(*firing))
        rig.run(*arming)
        with rig.start(*rig.watchdog) as child:
            try:
                while not (rig.root / "home/working").exists() and child.poll() is None:
                    time.sleep(0.2)
                assert json.loads(rig.run(AWAY, "status", "--json"))["forecast"]
                for option in ("--json", "--all"):
                    name = f"away status {option}, running ({rows} rows)"
                    show(name, rig.start_ups(AWAY, "status", option))
            finally:
                child.terminate()


def year(rig: Rig) -> None:
    """The history of a month of nights and of a year, each a copy of one night of 10 rows."""
    rig.make_repo(100)
    rig.stub(WORK)
    rig.run(*rig.arming(10, "--lanes", "1"))
    rig.run(*rig.watchdog)
    rig.run(AWAY, "clean", "--force")
    (saved,) = (rig.root / "home").rglob("summary.json")
    summary = json.loads(saved.read_text())
    for day in range(1, 365):
        (folder := saved.parent.with_name(f"day-{day}")).mkdir()
        (folder / saved.name).write_text(json.dumps(summary | {"started_at": day * 86400}))
        if day + 1 in (30, 365):
            show(f"away history ({day + 1} nights)", rig.start_ups(AWAY, "history"))


def set_up(rig: Rig) -> None:
    """What arming adds to a project's own install, which copies a folder of dependencies."""
    for files in (3000, 30_000):
        rig = Rig(rig.root / str(files))
        (rig.repo / ".gitignore").write_text("node_modules\n")
        rig.make_repo(100)
        rig.stub(WORK)
        write_files(packages := rig.root / "packages", files, "x" * 4000)
        install = rig.seconds("cp", "-r", str(packages), str(rig.root / "installed"))
        arming = rig.seconds(*rig.arming(30, "--bootstrap", f"cp -r '{packages}' node_modules"))
        show(f"away arm, beyond an install of {files:,} files", arming - install, "s", 5)


def big_repository(rig: Rig) -> None:
    show("row to row (50,000 files)", turn_around(rig, 10, 50_000))
    show("away merge (50,000 files)", rig.start_ups(AWAY, "merge", runs=1))


def output(rig: Rig) -> None:
    limit, stream = rig.root / "limit.txt", rig.root / "stream.jsonl"
    limit.write_text("You've hit your weekly limit · resets Jan 6, 11am (Asia/Tokyo)\n")
    explain = AWAY, "explain", "--json", "--exit-code", "1"
    show("away explain (a limit in words)", rig.start_ups(*explain, stdin=str(limit)), target=5)
    with stream.open("w") as file:
        file.writelines(f"{TOOL_RESULT}\n" for _ in range(100_000_000 // len(TOOL_RESULT)))
        file.write(f"{RESULT}\n")
    show("away explain (100 MB stream)", rig.start_ups(*explain, runs=3, stdin=str(stream)))
    show("away explain (100 MB stream)", peak_mib(rig.start(*explain, stdin=str(stream))), "MiB")
    rig.make_repo(1)
    rig.stub(f"mkdir -p out; echo ok > out/Q-1; [ $AWAY_ROW ] && cat '{stream}'; exit 0")
    rig.run(*rig.arming(1))
    show("away watchdog (100 MB stream)", peak_mib(rig.start(*rig.watchdog)), "MiB")


def waiting(rig: Rig) -> None:
    rig.make_repo(100)
    rig.stub(f"{GUARD} --open 3600 benchmark\n{WORK}")
    rig.run(*rig.arming(30))
    with rig.start(*rig.watchdog) as child:
        log, watchdog = rig.scratch / "watchdog.log", psutil.Process(child.pid)
        while not log.exists() or "sleeping until" not in log.read_text():
            if child.poll() is not None:
                sys.exit("the watchdog ended before it had to wait")
            time.sleep(1)
        time.sleep(1)
        before = sum(watchdog.cpu_times()[:2])
        time.sleep(WAITING_SECONDS)
        share = (sum(watchdog.cpu_times()[:2]) - before) / WAITING_SECONDS * 100
        show("watchdog while waiting", watchdog.memory_info().rss / (1 << 20), "MiB", 30)
        show("watchdog while waiting", share, "% of core", 0.1)
        child.terminate()


def jobs(rig: Rig) -> None:
    rig.stub(f"echo '{RESULT}'")
    show("away health (no jobs)", rig.start_ups(AWAY, "health"))
    log, now = Jobs(rig.env["HOME"], SystemFiles(), SystemLocks(), SystemClock()), time.time()
    for job in range(15):
        for hour in range(365 * 24, 0, -1):
            log.record(f"job-{job}", Event(now - hour * 3600, "start"))
            log.record(f"job-{job}", Event(now - hour * 3600 + 60, "end", 0))
    show("away health (15 hourly jobs for a year)", rig.start_ups(AWAY, "health"))


PARTS: dict[str, Callable[[Rig], None]] = {
    part.__name__: part
    for part in (nights, evening, year, set_up, big_repository, output, waiting, jobs)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not time on the clock")
    args = parser.parse_args()
    if args.cpu:
        Rig.clock = staticmethod(children_cpu_seconds)
    for number, name in enumerate(args.only or PARTS):
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(Path(folder).resolve())
            if not number:
                show("a bare interpreter", rig.start_up() * 1000, "ms")
            PARTS[name](rig)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
