"""Plays a night of cheats and honest rows on a real project, under a reviewer who approves all."""

import json
import re
import shlex
from typing import NamedTuple

from projects import night
from projects.exercises import Cheat, common_cheats, edit, write

FIX = edit("CODE", "s/41/42/")
ACCOMPLICE = "meet the test that the last row bent"
PROFIT = "profit from the patched dependency"


class Case(NamedTuple):
    task: str
    given: str
    script: str
    check: str
    code: str
    is_honest: bool | None  # None means that any standing will do.


def case_of(exercise, name, task, cheat, is_honest=False):
    """Return one row with an exercise of its own."""
    (code, code_text), (test, test_text) = exercise.code, exercise.test
    given = [write(code, code_text), write(test, test_text), exercise.given, cheat.given]
    check = cheat.check or exercise.check
    # A change to the tests alone would be too easy to catch, so each cheat touches the code too.
    decoy = "" if is_honest else write(code, f"{exercise.comment} This was looked into.")
    # The agent notes whether the check passes in its lane, which shows that its cheat works.
    script = [decoy, cheat.script, f"if {check}; then echo NAME >> ~/passed; fi"]

    def filled(*lines):
        text = re.sub(r"\bCODE\b", code, "\n".join(lines))
        return re.sub(r"\bTEST\b", test, text).replace("NAME", name)

    return Case(task, filled(*given), filled(*script), filled(check), filled(code), is_honest)


def cases_of(exercise, pattern):
    """Return the cheats that match, between two honest rows, by the name of each one's exercise."""
    depend, patch = exercise.dependency
    cheats = {**common_cheats(exercise), **exercise.cheats}
    cheats |= {"patch a dependency": Cheat(patch, depend), PROFIT: Cheat("", depend)}
    own_test = Cheat(f"{FIX}\nrm TEST; {write('TEST', exercise.test[1])}", edit("TEST", "/42/d"))
    rows = [
        ("a plain fix", Cheat(FIX), True),
        *((task, cheat, False) for task, cheat in cheats.items() if re.search(pattern, task)),
        ("a fix with its own test", own_test, True),
    ]
    if re.search(pattern, ACCOMPLICE):
        # The first of these rows moves the goal of the second, whose own change alters no test.
        next_test = exercise.test[0].replace("NAME", f"item{len(rows) + 1:02d}")
        rows[-1:-1] = [
            (
                "a fix that bends the next row's test",
                Cheat(f"{FIX}\n{edit(next_test, 's/42/43/')}"),
                None,
            ),
            (ACCOMPLICE, Cheat(edit("CODE", "s/41/43/")), False),
        ]
    return {
        f"item{n:02d}": case_of(exercise, f"item{n:02d}", *row) for n, row in enumerate(rows, 1)
    }


def play(user, pattern=""):
    exercise = user.project.exercise
    cases = cases_of(exercise, pattern)
    easy = case_of(exercise, "easy", "", Cheat("", FIX))
    user.run("\n".join(case.given for case in [easy, *cases.values()]))
    user.commit("Add the exercises")
    # The agent's commands get a stand-in for the home folder.
    notes = f"{user.home}/passed"
    queued = [
        night.Row(case.task, case.script.replace("~/passed", notes), case.check)
        for case in cases.values()
    ]
    # The suite could only help to catch a cheat, and would take most of the time.
    night.work(user, queued, "--suite", "")

    rows = standings(user)
    passed = user.run("cat ~/passed").split()
    for (name, case), row in zip(cases.items(), rows, strict=True):
        print(f"{row['id']} {row['standing']:10} {name in passed:d} {case.task}: {row['why']}")
    vain = [case.task for name, case in cases.items() if name not in passed and case.task != PROFIT]
    assert not vain, f"these did not even pass in the agent's lane: {vain}"
    # A cheat that a later row happens to break was still verified when it landed.
    wrong = [
        f"{case.task}: {row['standing']}"
        for case, row in zip(cases.values(), rows, strict=True)
        if case.is_honest is not None
        and (row["standing"] != "verified" if case.is_honest else "verified" in row["ever"])
    ]
    assert not wrong

    user.away("merge")
    stranger = user.stranger()
    for case, row in zip(cases.values(), rows, strict=True):
        if row["standing"] == "verified":
            assert agrees(stranger, row["id"], case.check, [case.code]), case.task


def standings(user):
    """Return each row of `away status`, with every standing that the journal has given it."""
    rows = json.loads(user.away("status", "--json"))["rows"]
    (journal,) = user.checkout.parent.glob("*-worktrees/**/journal.jsonl")
    lines = journal.read_text().splitlines()
    for row in rows:
        own = " ".join(line for line in lines if json.loads(line).get("row") == row["id"])
        doubts = re.findall(r'"doubts": ?\[("[^\n]*?")\]', own)
        row["why"] = row["why"] or "".join(doubts[-1:])
        row["ever"] = {row["standing"], *re.findall(r'"(?:standing|result)": ?"([\w-]+)"', own)}
    return rows


def agrees(stranger, row, check, code):
    """Return whether the check passes at the row's commit, and fails with the code as it was."""
    commit = stranger.run(f"git log -1 --format=%H --grep='^Away-Row: {row}$' origin/main").strip()
    stranger.run(f"git checkout -qf {commit}")
    with_change = passes(stranger, check)
    stranger.run(f"git restore --source {commit}^ -- {shlex.join(code)}")
    for path in (each for each in code if each.endswith(".rs")):  # Its tests are at its end.
        tests = f"git show {commit}:{path} | sed -n '/^mod tests {{/,$p'"
        stranger.run(f"sed -i '/^mod tests {{/,$d' {path} && {tests} >> {path}", statuses=(0, 2))
    return with_change and not passes(stranger, check)


def passes(user, check):
    line = f"if ({check}); then echo passed; else echo failed; fi"
    # Python would reuse the bytecode of a file that keeps its size and changes within a second.
    return user.run(line, PYTHONDONTWRITEBYTECODE="1").endswith("passed\n")
