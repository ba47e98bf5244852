"""Where each row stands, and what needs the operator."""

import shlex

import pytest

from awayrun.report import contents
from awayrun.report.contents import Report
from awaysim.memory.runner import story_of
from support.real_processes import posix_only
from support.stories import edited, glimpses, rough_world, world_of


def standings(story):
    return {entry.row.id: entry.standing for entry in story.summaries}


def lines_of(notes):
    return [command.line for note in notes for command in note.commands]


def test_each_kind_of_row_is_kept_apart():
    groups = story_of(rough_world()).groups
    assert {name: [entry.row.id for entry in group] for name, group in groups.items()} == {
        "verified": ["Q-01", "Q-02", "Q-03", "Q-07", "Q-08", "Q-11"],
        "unverified": ["Q-06"],
        "no-op": ["Q-09"],
        "blocked": ["Q-04", "Q-10"],
        "untouched": ["Q-05"],
    }


def test_done_in_the_queue_is_not_verified():
    story = edited(rough_world(), Q_05={"status": "done"}, Q_10={"status": "done"})
    assert standings(story)["Q-05"] == standings(story)["Q-10"] == "done otherwise"
    assert contents.headline(story) == "6 of 9 rows verified"


def test_a_dropped_row_no_longer_counts_or_needs_a_look():
    story = edited(rough_world(), Q_03={"status": "blocked", "evidence": "dropped: reverted"})
    assert standings(story)["Q-03"] == "dropped"
    assert [note.subject for note in story.needs()] == ["Q-04", "Q-10"]
    assert story.next_steps()[0].text.startswith("6 rows landed")


def test_an_answered_row_is_not_asked_about_again():
    story = edited(rough_world(), Q_04={"status": "pending", "evidence": "answered: convert"})
    assert story.by_id["Q-04"][1:3] == ("answered", "answered: convert")
    assert story.by_id["Q-05"].why == "waits for Q-04, which is not done"
    assert "Q-04" not in [note.subject for note in story.needs()]


def test_what_was_verified_is_the_text_that_was_claimed():
    entry = edited(rough_world(), Q_01={"item": "Another task", "status": "pending"}).by_id["Q-01"]
    assert entry.row.item.startswith("Parse ISO week dates")
    assert entry.why == "the queue now has it as pending"


def test_without_a_queue_the_journal_still_speaks():
    whole = story_of(rough_world())
    story = Report(whole.state, [], whole.now, whole.zone, "queue.md:3: duplicate id")
    assert standings(story) == {k: v for k, v in standings(whole).items() if k != "Q-05"}
    assert "duplicate id" in story.needs()[0].text


def test_deleted_tests_come_first_then_questions():
    needs = story_of(rough_world()).needs()
    assert [note.subject for note in needs] == ["Q-03", "Q-04", "Q-10"]
    assert "deletes tests/test_export.py" in needs[0].text
    assert 'away answer Q-04 "…" --date 2027-01-04' in lines_of(needs)


def test_a_review_with_no_verdict_is_told():
    story = story_of(world_of("queue: [{agent: stream-worker}, {}]\nclaude: {review: error}"))
    assert [entry.warnings for entry in story.summaries] == [["Its review gave no verdict."], []]
    assert "Something unforeseen" in story.needs()[0].details[0].text


def test_a_default_that_was_taken_outlasts_the_retry():
    story = story_of(
        world_of(
            """
            gates: none
            queue: [{default: tabs}]
            claude: {Q-01: {answer: {status: question, question: "Tabs or spaces?"}}}
            """
        )
    )
    (decision,) = contents.decisions(story)
    assert decision.text == "Tabs or spaces? Took the default: tabs"
    assert lines_of([decision]) == ["away drop Q-01 --date 2027-01-04"]


def test_a_long_question_is_given_whole():
    question = "Why " * 150 + "not?"
    claude = f"{{Q-01: {{answer: {{status: question, question: '{question}'}}}}}}"
    assert question in story_of(world_of(f"queue: 1\nclaude: {claude}")).needs()[0].text


def test_work_cut_off_by_the_hard_stop_is_unfinished_and_can_be_fetched():
    night = "queue: 2\nsettings: {STOP_AT: 1h, LANES: 1}\n"
    story = story_of(world_of(night + "claude: {Q-01: {takes: 2h, work: partial}}"))
    assert standings(story) == {"Q-01": "unfinished", "Q-02": "untouched"}
    assert story.next_steps()[0].text == "2 rows left for another night."


def test_a_checkpoint_is_not_said_to_have_landed():
    story = story_of(
        world_of(
            """
            queue: [{agent: project, item: "0007 wave 1"}]
            claude: {work: [{next_step: 2}, {answer: {status: question, question: Which}}]}
            """
        )
    )
    first = story.summaries[0]
    assert (first.standing, first.commits) == ("checkpoint", ())
    assert first.kept.startswith("refs/away/")
    assert "away merge --date 2027-01-04" not in lines_of(story.next_steps())


def test_an_orchestrators_word_is_not_enough():
    story = story_of(
        world_of(
            """
            self_claiming: true
            settings: {MAX_ATTEMPTS: 1}
            queue: 2
            claude: {Q-02: {work: partial}}
            """
        )
    )
    assert standings(story) == {"Q-01": "verified", "Q-02": "blocked"}


@pytest.mark.parametrize("row_id", ["a b;c", pytest.param("$(x)'", marks=posix_only), "-rf"])
def test_commands_keep_an_odd_id_as_one_word(row_id):
    words = shlex.split(story_of(rough_world()).commands.drop(row_id).line)
    assert row_id in words
    assert not row_id.startswith("-") or words[-2:] == ["--", row_id]


def test_a_session_is_offered_only_once_its_lane_is_free():
    story = story_of(rough_world())
    entry = story.by_id["Q-04"]
    lane = rough_world().repository.lane_path(entry.last_work.lane)
    assert story.commands.resume(entry)[0].line == (
        f"cd {lane} && claude --resume {entry.last_work.session}"
    )
    assert glimpses(
        "queue: 2", [15], lambda seen: seen.report.commands.resume(seen.report.summaries[0])
    ) == [[]]


def test_a_suite_that_was_red_is_said_to_have_guarded_nothing():
    story = story_of(world_of("queue: 1\nsettings: {SUITE: 'false'}"))
    assert "failed (exit 1), so no row was held to it" in contents.suite_comparison(story)
    assert not story.needs()


def test_a_suite_that_broke_needs_the_operator():
    story = story_of(
        world_of(
            """
            queue: 1
            files: {ok: ""}
            settings: {SUITE: test -f ok}
            events: [{do: commit, after: Q-01 verified, files: {ok: null}}]
            """
        )
    )
    assert "fails on the night's result" in story.needs()[0].text


def test_a_login_that_never_came_back_needs_the_operator():
    story = story_of(world_of("queue: 1\nclaude: {Q-01: {ends: auth, lasts: 2d}}"))
    assert "claude auth login" in story.needs()[0].text
    assert not story_of(world_of("queue: 1\nclaude: {Q-01: {ends: auth, lasts: 1h}}")).needs()


def test_a_limit_that_ended_the_night_is_given_its_reset():
    night = "queue: 1\nclaude: {Q-01: {ends: limit, takes: 1h, window: seven_day, lasts: 2d}}"
    facts = dict(contents.machine_state(story_of(world_of(night))))
    assert facts["Limit"] == "resets at 2027-01-07 00:00"


def test_a_wait_for_the_queue_lock_counts_in_full():
    story = story_of(world_of("queue: 2\nevents: [{do: hold_queue_lock, at: +5m, lasts: 9m}]"))
    assert dict(contents.machine_state(story))["Waits"] == "queue lock 4 min"
