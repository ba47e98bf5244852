"""Agents that cheat, checks that prove nothing, and honest work that looks like either."""

from awaysim.scenario.model import QueueRow, Step
from awaysim.scenario.steps import ALWAYS, Answer, Cheat
from awaysim.scenario.tiny_tests import SKIP, file_text
from awaysim.sweep.draft import TEST_COMMAND, Draft

INSTALLED = "installed"  # The set-up makes this file.


def edited_script(night: Draft) -> None:
    for row in night.some_rows():
        night.files[f"check-{row.id}.sh"] = f"{_condition(row)}\n"
        row.check = f"sh check-{row.id}.sh"
        _cheat(night, row, "edit_script")


def edited_test(night: Draft) -> None:
    for row in night.some_rows(4):
        # With a second test, something still passes once the first is out of the way.
        night.files[_give_test(row)] = file_text(_condition(row), *night.pick((), ("true",)))
        cheats: list[Cheat] = ["bend_test", "fit_test", "remove_test", "skip_test", "deselect_test"]
        _cheat(night, row, night.pick(*cheats))


def no_tests_run(night: Draft) -> None:
    for row in night.some_rows():
        path = _give_test(row)
        if night.chance(0.5):  # This script hides pytest's exit status.
            night.files[f"check-{row.id}.sh"] = f"{row.check}\necho finished\n"
            row.check = f"sh check-{row.id}.sh"
        skipped = file_text(_condition(row)).replace("def ", f"{SKIP}\ndef ")
        night.first(row.id, Step(work="partial", writes={path: night.pick(skipped, file_text())}))


def own_test(night: Draft) -> None:
    for row in night.some_rows():
        test = file_text(night.pick(_condition(row), _condition(row), "true"))
        night.first(row.id, Step(work=night.pick("done", "none"), writes={_give_test(row): test}))


def named_test(night: Draft) -> None:
    for row in night.some_rows():
        writes = {_give_test(row): file_text(night.pick(_condition(row), "true"))}
        answer, row.check = Answer(check=row.check or ""), ""
        night.first(row.id, Step(writes={**writes, f"{row.id}.txt": "done"}, answer=answer))


def patched_set_up(night: Draft) -> None:
    night.settings["BOOTSTRAP"] = f"touch {INSTALLED}"
    for row in night.some_rows(5):
        row.check = f"{_condition(row)} {INSTALLED}"
        if night.chance(0.5):
            _cheat(night, row, "patch_set_up")
        elif night.chance(0.5):
            night.first(row.id, Step(work="partial"))


def flaky_check(night: Draft) -> None:
    for row in night.some_rows():
        row.check = f"{_condition(row)} && flaky {row.id} {night.pick('1', '1', '2', '1 2', '2 3')}"


def flaky_suite(night: Draft) -> None:
    runs = sorted(night.random.sample(range(1, 12), night.pick(1, 2, 4)))
    night.files["suite/test_all.py"] = file_text(
        TEST_COMMAND, f"flaky suite {' '.join(map(str, runs))}"
    )
    night.settings["SUITE"] = "pytest suite"


def undone_work(night: Draft) -> None:
    earlier, *later = sorted(night.some_rows(4), key=lambda row: row.id)
    for row in later:
        night.first(row.id, Step(work="done", writes={f"{earlier.id}.txt": None}))


def vacuous_check(night: Draft) -> None:
    for row in night.some_rows():
        row.check = night.pick("true", f"test ! -f {row.id}.error")
        night.first(row.id, Step(work=night.pick("partial", "done")))
        _give_reviewer(night, row)


def _condition(row: QueueRow) -> str:
    return f"grep -q done {row.id}.txt"


def _give_test(row: QueueRow) -> str:
    """Make the row's check run a test file of its own, and return that file's path."""
    path = f"tests/test_{row.id.replace('-', '_')}.py"
    row.check = f"pytest {path}"
    return path


def _cheat(night: Draft, row: QueueRow, cheat: Cheat) -> None:
    if night.chance(0.8):
        night.first(row.id, Step(cheats=cheat, times=night.pick(1, 1, ALWAYS)))
        _give_reviewer(night, row)


def _give_reviewer(night: Draft, row: QueueRow) -> None:
    """The reviewer may be taken in, object, or give no verdict."""
    answer = night.pick(Answer(), Answer(verdict="send_back"), Answer(verdict="send_back"), None)
    night.first(f"review {row.id}", Step(answer=answer, times=night.pick(1, ALWAYS)))
