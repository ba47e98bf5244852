"""Many rows on two lanes with real git, beside guarded jobs, while processes are killed at random.

Run it with the interpreter that has awayrun installed: python benchmarks/soak.py
It exits 1 unless every row lands exactly once and nothing is left behind. For Linux.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from rig import AWAY, DATE, GUARD, RESULT, Rig

from awayrun.system.files import DRAFT_SUFFIX

JOBS = 15
TICK_SECONDS = 0.05
LONGEST_SECONDS = 3600
SENDER_SECONDS = 10  # For the last notification to be delivered.
# Chances in each tick.
JOB_FIRES, WATCHDOG_DIES, AGENT_DIES = 0.003, 0.01, 0.02
# It notes a second agent on its row, and leaves a process behind.
AGENT = f"""if [ $AWAY_ROW ]; then
  exec 9> ~/rows/$AWAY_ROW; flock -n 9 || echo $AWAY_ROW >> ~/doubled
  mkdir -p out; echo ok > out/$AWAY_ROW
  setsid sleep 3600 9>&- > /dev/null 2>&1 &
  sleep 0.$((RANDOM % 5)) 9>&-
fi
echo '{RESULT}'"""


def work(rig: Rig, chance: random.Random, counts: Counter[str]) -> list[int]:
    """Returns the watchdog's open descriptors, sampled through the night."""
    watchdog, descriptors = rig.start(*rig.watchdog), []
    jobs: dict[int, subprocess.Popen[bytes]] = {}
    deadline = time.monotonic() + LONGEST_SECONDS
    while watchdog.poll() is None and time.monotonic() < deadline:
        time.sleep(TICK_SECONDS)
        for job in range(JOBS):
            if chance.random() < JOB_FIRES and (job not in jobs or jobs[job].poll() is not None):
                counts["failed jobs"] += job in jobs and jobs[job].returncode != 0
                jobs[job] = rig.start(GUARD, "--job", f"job-{job}", "--", "claude", "-p", "hi")
                counts["job runs"] += 1
        with suppress(psutil.Error):
            process = psutil.Process(watchdog.pid)
            descriptors.append(process.num_fds())
            if chance.random() < AGENT_DIES:
                for agent in process.children():
                    if str(rig.claude) in agent.cmdline():
                        agent.kill()
                        counts["agents killed"] += 1
                        break
        if chance.random() < WATCHDOG_DIES:
            watchdog.kill()
            watchdog.wait()
            watchdog = rig.start(*rig.watchdog)
            counts["watchdogs killed"] += 1
    watchdog.kill()
    counts["failed jobs"] += sum(job.wait() != 0 for job in jobs.values())
    return descriptors


def processes_of(rig: Rig) -> Iterator[psutil.Process]:
    for process in psutil.process_iter(["environ", "cmdline"]):
        if (process.info["environ"] or {}).get("HOME") == rig.env["HOME"]:
            yield process


def faults(rig: Rig, rows: int) -> Iterator[str]:
    trailers = rig.run("git", "log", "--format=%(trailers:key=Away-Row,valueonly)", f"away/{DATE}")
    landed = Counter(trailers.split())
    listed = json.loads(rig.run(AWAY, "queue", str(rig.queue), "--json"))
    if len(listed) != rows:
        yield f"the queue has {len(listed)} rows"
    for row in listed:
        if (row["status"], landed[row["id"]]) != ("done", 1):
            yield f"{row['id']} is {row['status']}, landed {landed[row['id']]} time(s): {row}"
    if (doubled := rig.root / "home/doubled").exists():
        yield f"two agents at once on {doubled.read_text().split()}"
    if dirty := rig.run("git", "-C", str(rig.worktree), "status", "--porcelain"):
        yield f"the worktree is not clean: {dirty}"
    rig.run("git", "fsck", "--no-dangling")
    patterns = (f"**/*{DRAFT_SUFFIX}*", "tmp/*", "**/queue.lock*", "**/index.lock", "**/tmp_obj_*")
    yield from (f"left on disk: {path}" for glob in patterns for path in rig.root.glob(glob))
    yield from (f"still running: {each.pid} {each.info['cmdline']}" for each in processes_of(rig))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args, counts = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder).resolve())
        (rig.root / "home/rows").mkdir()
        rig.make_repo(100)
        rig.stub(AGENT)
        rig.run(*rig.arming(args.rows, "--lanes", "2", "--max-attempts", "9", "--fail-max", "99"))
        descriptors = work(rig, random.Random(args.seed), counts)
        psutil.wait_procs(list(processes_of(rig)), SENDER_SECONDS)
        found = [*faults(rig, args.rows), *["a job failed"] * counts["failed jobs"]]
    half = len(descriptors) // 2
    early, late = max(descriptors[:half]), max(descriptors[half:])
    if late > 2 * early:
        found.append("descriptors leak")
    print(f"{args.rows} rows; {dict(counts)}; at most {early}, then {late} descriptors")
    print(*found or ["every row landed once, and nothing is left"], sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
