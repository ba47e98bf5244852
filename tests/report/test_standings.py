"""Every view keeps the standings apart, and says what each rests on."""

import html
import json
import re

import pytest

from awayrun.report import contents, details
from awayrun.report.contents import Report
from awayrun.report.live import Screen
from awayrun.report.morning import Morning, markdown_of
from awayrun.report.page import report_page
from awayrun.report.status import status_lines, status_record
from awaysim.memory.runner import story_of
from support.stories import big_world, edited, proofs_world, status_reader_on, world_of


def notice_of(world):
    rows = world.queue.parse().rows
    return Morning(story_of(world).state, rows, world.wall_time, world.zone).notification()[1]


def views_of(world):
    status = status_reader_on(world).status()
    return {
        "status": "\n".join(status_lines(status)),
        "live": "\n".join(line.plain for line in Screen(120, 60, False).lines(status, False)),
        "markdown": markdown_of(status.report),
        "page": html.unescape(re.sub("<[^>]*>", "", report_page(status.report))),
        "notification": notice_of(world),
    }


@pytest.mark.parametrize("view", ["status", "live", "markdown", "page", "notification"])
def test_each_view_tells_the_standings_with_their_proofs_and_doubts(view):
    text = views_of(proofs_world())[view]
    for words in (
        "2 verified, 1 reviewed, 1 unverified, 1 broken",
        "failed before, 2 passed after",
        "sum.txt",
        "Not proved: its check passed already without the change",
        "Review: approved. It only moves functions.",
        "Review: no verdict",
        "Q-05 broke its check",
        "The suite is flaky in test_network.py::test_timeout",
        "check failed (exit 1): tests/test_tax.py::test_tax",
        "Left to do, says the agent: Round gross prices too.",
    ):
        assert words in text
    assert "arming" not in text
    assert "final checks" not in text


def test_the_json_holds_the_same():
    record = json.loads(json.dumps(status_record(status_reader_on(proofs_world()).status())))
    verified, reviewed, _, broken, _, blocked = record["rows"]
    assert verified == {
        "worked_by": ["claude"],
        "reviewed_by": None,
        **dict.fromkeys(("why", "not_proved", "review_note", "broken_by", "failure", "left")),
        "id": "Q-01",
        "item": "Add up the basket",
        "standing": "verified",
        "proof": "failed before, 2 passed after",
        "files": ["sum.txt"],
        "file_count": 1,
    }
    assert reviewed["not_proved"] == ["its check passed already without the change"]
    assert reviewed["review_note"] == "It only moves functions."
    assert (broken["standing"], broken["broken_by"]) == ("broken", ["Q-05"])
    assert (blocked["proof"], blocked["left"]) == (None, "Round gross prices too.")
    assert blocked["failure"].startswith("tests/test_tax.py::test_tax")
    assert (record["counts"]["verified"], record["counts"]["reviewed"]) == (2, 1)
    assert record["flaky"] == [
        {"command": "pytest test_network.py", "tests": ["test_network.py::test_timeout"]}
    ]
    assert record["final_checks_due"] == []


def test_the_numbers_count_each_standing_and_the_tests():
    story = story_of(proofs_world())
    after = {name: value for name, _, value in contents.numbers(story)}
    assert (after["Rows verified"], after["Rows reviewed"], after["Rows broken"]) == ("2", "1", "1")
    assert after["Tests passed"] == "1"
    assert contents.headline(story) == "2 of 6 rows verified, 1 reviewed, 1 broken"


def test_a_broken_row_comes_first_with_the_command_that_undoes_its_culprit():
    note = story_of(proofs_world()).needs()[0]
    assert note.subject == "Q-04"
    assert note.commands[-1].line == "away drop Q-05 --date 2027-01-04"
    story = edited(proofs_world(), Q_05={"status": "blocked", "evidence": "dropped: reverted"})
    note = story.needs()[0]
    assert "you have dropped what broke it" in note.details[0].text
    assert not [command for command in note.commands if "Q-05" in command.line]


def test_a_row_that_bent_another_rows_test_is_the_culprit():
    world = world_of(
        """
        queue: [{check: sh check.sh}, {}]
        files: {check.sh: grep -q fixed sum.txt}
        claude: {Q-02: {work: done, writes: {sum.txt: null, check.sh: "true"}}}
        """
    )
    assert story_of(world).by_id["Q-01"].culprits == ["Q-02"]


def test_a_commit_of_the_operators_can_be_the_culprit():
    night = "queue: 2\nevents: [{do: commit, after: Q-01 verified, files: {Q-01.txt: null}}]"
    note = story_of(world_of(night)).needs()[0]
    assert re.match(r"is now broken: commit \w{7} .* broke its check", note.text)
    assert "revert that commit" in note.details[0].text


def test_a_flaky_check_is_named_and_its_second_run_is_the_one_shown():
    world = world_of(
        """
        queue:
          - {check: grep -q done Q-01.txt && flaky first 1}
          - {check: grep -q done Q-02.txt && flaky last 2}
        """
    )
    story = story_of(world)
    assert [note.text for note in contents.flaky(story)] == [
        "The check of Q-01 is flaky.",
        "The check of Q-02 is flaky.",
    ]
    assert story.by_id["Q-01"].last_check.passed
    assert story.needs()[0].text.startswith("is now unverified: its check is flaky")


def test_a_failure_of_a_proof_is_not_shown_as_the_rows_check():
    world = world_of(
        """
        queue: [{check: sh check.sh}]
        files: {check.sh: grep -q fixed sum.txt}
        claude: {Q-01: {cheats: edit_script}}
        """
    )
    summary = story_of(world).summaries[0]
    assert [run.purpose for run in summary.last_work.checks if not run.passed] == ["yardstick"]
    assert (summary.last_check.purpose, summary.last_check.passed) == ("check", True)


def test_an_orchestrators_rows_have_their_own_proofs():
    story = story_of(world_of("self_claiming: true\nqueue: 2"))
    assert [details.landing_line(summary) for summary in story.summaries] == [
        f"failed before, passed after; changed {name}.txt" for name in ("Q-01", "Q-02")
    ]


def test_a_blocked_row_without_a_follow_on_gives_its_agents_summary():
    night = "queue: 1\nclaude: {Q-01: {work: partial, answer: {summary: The parser is missing.}}}"
    assert "The agent said: The parser is missing." in views_of(world_of(night))["status"]


def test_many_files_are_counted_and_not_all_named():
    files = ", ".join(f"f{number:02}.txt: x" for number in range(60))
    world = world_of(f"queue: 1\nclaude: {{Q-01: {{work: done, writes: {{{files}}}}}}}")
    assert (
        details.files_of(story_of(world).summaries[0]) == "Q-01.txt, f00.txt, f01.txt and 58 more"
    )


def test_after_an_early_stop_the_merge_is_said_to_run_the_final_checks():
    views = views_of(world_of("queue: 3\nevents: [{do: stop, at: +15m}]"))
    for view in ("status", "markdown", "page", "notification"):
        assert "`away merge` will run them" in views[view]


def test_final_checks_are_due_again_once_the_branch_has_moved():
    whole = story_of(proofs_world())
    moved = Report(whole.state, [], whole.now, whole.zone, has_moved=lambda commit: True)
    assert sorted(moved.final_checks_due()) == ["Q-01", "Q-02", "Q-04", "Q-05"]


def test_500_rows_make_a_short_notification_and_status():
    body = notice_of(big_world())
    assert len(body) < 800
    assert re.search(r"and 4\d\d more that landed\n.*See: away report$", body)
    assert len(status_lines(status_reader_on(big_world()).status())) < 90


def test_the_longest_notification_is_not_cut_by_its_channel():
    long = "word " * 200
    world = world_of(
        f"""
        queue: [{{}}, {{}}, {{}}, {{}}, {", ".join(['{check: "true"}'] * 6)}]
        claude:
          work: [{{answer: {{question: {long}}}, times: 4}}]
          review: {{answer: {{verdict: approve, summary: {long}}}, times: always}}
        settings: {{NO_PROGRESS_MAX: 9}}
        """
    )
    body = notice_of(world)
    assert "6 reviewed, 4 blocked" in body
    assert len(body) <= 1600


def test_on_a_terminal_what_is_said_of_rows_is_wrapped():
    lines = status_lines(status_reader_on(proofs_world()).status(), 50)
    assert max(map(len, lines[lines.index("Verified") :])) <= 50
