"""Plants one bug at a time in a copy of the deployed code, and has the sweep alone find it.

Run it with the interpreter that has awayrun installed: python benchmarks/planted_bugs.py
It exits 1 if a bug goes unnoticed, or if its patch no longer applies.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import awayrun

SOURCE = Path(awayrun.__file__).parent
# Run in a process of its own, which finds the patched copy first on its path.
HUNT = """
import sys, awayrun
from awaysim.sweep.tally import tally_of
assert awayrun.__file__.startswith(sys.argv[1]), "the patched copy is not the one that runs"
for seed in range(int(sys.argv[2])):
    for _, violation in tally_of(seed).failures:
        print(seed, violation.invariant, sep="\\t")
        sys.exit()
"""


class Bug(NamedTuple):
    name: str
    path: str
    sound: str
    faulty: str


BUGS = (
    Bug(
        "no refund after a limit",
        "outcomes.py",
        'Effect("refunded", "pause",       "cleared"',
        'Effect("spent", "retry", "cleared"',
    ),
    Bug(
        "landing before the check",
        "night/proofs.py",
        "if self._row.check and (step :=",
        "if False and (step :=",
    ),
    Bug(
        "a failed check lands",
        "night/proofs.py",
        "if last and last.passed:",
        "if last:",
    ),
    Bug(
        "a bent test is verified",
        "night/proofs.py",
        "if run and not run.passed:",
        "if False:",
    ),
    Bug(
        "an undone row stays verified",
        "night/close.py",
        "yield from recheck.judge(row)",
        "yield from ()",
    ),
    Bug(
        "no adoption after a crash",
        "night/loop.py",
        "if launch.identity and (child",
        "if False and (child",
    ),
    Bug("the breaker is ignored", "night/limits.py", "if not gate:", "if True:"),
    Bug(
        "the night cap is ignored",
        "night/limits.py",
        "inf if settings.night_cap_usd is None",
        "inf if True",
    ),
    Bug(
        "caps overlook what is in flight",
        "night/limits.py",
        "if launch.account == account and launch.budget_usd:",
        "if False:",
    ),
    Bug(
        "orphans are left running",
        "night/runtime.py",
        "self.kill_leftovers(marker)",
        "pass",
    ),
    Bug(
        "a retry starts without its work",
        "night/row.py",
        "workspace.start(lane, row.work)",
        "workspace.start(lane)",
    ),
    Bug(
        "the hard stop is ignored",
        "night/runtime.py",
        "return self.settings.stop_at - ENDING_SECONDS",
        "return self.settings.stop_at + 600",
    ),
    Bug(
        "a crash in landing is forgotten",
        "night/landing.py",
        "if row.result and night.workspace.has_landed(row.result.commit):",
        "if False:",
    ),
    Bug(
        "each reset is read 25 minutes late",
        "account/breaker.py",
        "reset = outcome.resets_at or 0",
        "reset = outcome.resets_at + 1500 if outcome.resets_at else 0",
    ),
    Bug(
        "six lanes quit after one launch",
        "night/plan.py",
        "    if state.fatal:",
        '    if settings.lanes > 5 and state.iteration: return "tired"\n    if state.fatal:',
    ),
    Bug(
        "FRESH_AT ends runs hours early",
        "night/run.py",
        "last - ENDING_SECONDS - now",
        "min(last - now, self._launch.started_at + 600 - now) - ENDING_SECONDS",
    ),
    Bug(
        "a revived watchdog gives up",
        "night/plan.py",
        "    if state.failures >= settings.fail_max:",
        "    if state.failures >= settings.fail_max or state.crashes:",
    ),
    Bug(
        "the night's share is ignored",
        "night/limits.py",
        "if not settings.night_share_pct or used >= 1:",
        "if True:",
    ),
    Bug(
        "a row is blamed for one ahead of it",
        "night/merge_queue.py",
        "other.is_void |= place in other.ahead",
        "pass",
    ),
)


def patched(bug: Bug) -> str:
    text = (SOURCE / bug.path).read_text(encoding="utf-8")
    if text.count(bug.sound) != 1:
        sys.exit(f"the patch for “{bug.name}” no longer applies to {bug.path}")
    return text.replace(bug.sound, bug.faulty)


def hunt(bug: Bug | None, nights: int) -> str:
    """The first seed that fails and its invariant; empty if none does."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / SOURCE.name
        shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("__pycache__"))
        if bug:
            (copy / bug.path).write_text(patched(bug), encoding="utf-8")
        return subprocess.run(
            [sys.executable, "-c", HUNT, folder, str(nights)],
            env=os.environ | {"PYTHONPATH": folder, "PYTHONUTF8": "1"},
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=True,
        ).stdout.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=2000, help="the most to try for each bug")
    nights, missed, last_seed = parser.parse_args().nights, 0, 0
    for bug in BUGS:
        patched(bug)  # Before any time is spent.
    for bug in BUGS:
        seed, _, invariant = hunt(bug, nights).partition("\t")
        verdict = f"caught by seed {seed}: {invariant}" if seed else f"MISSED in {nights} nights"
        print(f"{bug.name:38}{verdict}", flush=True)
        missed, last_seed = missed + (not seed), max(last_seed, int(seed or 0))
    # Or those seeds would prove nothing.
    if found := hunt(None, last_seed + 1):
        sys.exit(f"without any planted bug, this seed fails too: {found}")
    print(f"{len(BUGS) - missed} of {len(BUGS)} caught; the same seeds pass without them")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
