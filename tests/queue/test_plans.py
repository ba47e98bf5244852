"""What a plan's tasks are, and in which order they are worked."""

import json
import subprocess
import sys

import pytest

from awayrun.errors import OperatorError
from awayrun.queue.row import goal_of
from support.queues import PLANS, assert_plan_holds, meaning, open_rows, parse, problems, read

SAVED_AS = {
    "as it is": lambda text: text.encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs": lambda text: text.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t").encode(),
    "trailing blanks": lambda text: text.replace("\n", "  \n").rstrip().encode(),
    "indented": lambda text: ("\n" + text).replace("\n", "\n    ").encode(),
}


def items(text):
    return [row.item for row in open_rows(text)]


def waits(text):
    """The letter that names each open row, with those of the rows that it waits for."""
    rows = open_rows(text)
    names = {
        row.id: next(w for w in row.item.split() if w.islower() and w.isalpha()) for row in rows
    }
    return " ".join(names[r.id] + "".join(f"<{names[each]}" for each in r.after) for r in rows)


def left_out(text):
    return [(title, why) for _, title, why in read(text).plan.left_out()]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("path", PLANS, ids=lambda path: path.name)
def test_each_shape_reads_as_its_author_means_it(path, save):
    expected = json.loads(path.with_suffix(".expect.json").read_text())
    queue = assert_plan_holds(save(path.read_text(encoding="utf-8")))
    pending = [row for row in queue.rows if row.status == "pending"]

    def holding(*words):
        return next(r for r in pending if all(word in r.item + r.details for word in words))

    def awaited(row):
        return {each for name in row.after for each in {name} | awaited(queue.get(name))}

    assert [holding(*words) for words in expected["open"]] == pending
    assert {words: holding(words).check for words in expected["checks"]} == expected["checks"]
    for later, earlier in expected["after"]:
        assert holding(earlier).id in awaited(holding(later))


SHAPES = {
    "steps under a task": (
        "### Task 1: Dig\n- [ ] **Step 1: Mark it**\n\nUse string.\n\n- [ ] **Step 2: Lift**\n",
        ["Task 1: Dig"],
    ),
    "a skipped level": (
        "# Beds\n## Success criteria\n- It drains\n### Task 1: Dig\n- [ ] lift\n- [ ] turn\n",
        ["Task 1: Dig"],
    ),
    "an example that holds code": (
        "## Task 1: Dig\n```markdown\n```sh\nls\n```\n## Step 2: No\n- [ ] no\n```\n"
        "## Task 2: Sow\n",
        ["Task 1: Dig", "Task 2: Sow"],
    ),
    "bold lines as headings": (
        "**Task 1: Dig**\n\n- [ ] lift\n\n**Task 2: Sow**\n- [ ] rake\n",
        ["Task 1: Dig", "Task 2: Sow"],
    ),
    "a box in a heading": ("## [x] Dig\nDeep.\n## [ ] Sow\nThinly.\n", ["Sow"]),
    "stories with criteria": (
        "# Beds\n## Dig\n**Acceptance criteria:**\n- [x] deep\n## Sow\n### Acceptance criteria\n"
        "- [ ] thin\n- [ ] even\n",
        ["Sow"],
    ),
    "one task in a file": (
        "# Sow\nIn May.\n## Acceptance criteria\n- [ ] thin\n- [ ] even\n",
        ["Sow"],
    ),
    "phases among numbered prose": (
        "# Plan\n## 1. Task model\nText.\n## 2. Work\n### Phase 1: Dig\n- lift\n### Phase 2: Sow\n"
        "- rake\n## 3. Future work\n- Glass\n",
        ["Phase 1: Dig", "Phase 2: Sow"],
    ),
    "numbered changes": (
        "# Beds\n## Context\n1. Clay\n## Changes\n### 1. Dig\n1. lift\n### 2. Sow\n"
        "## Verification\n1. Look\n",
        ["1. Dig", "2. Sow"],
    ),
    "statuses": (
        "## Stage 1: Dig\n**Status**: Complete\n## Stage 2: Sow\n**Status**: Not Started\n"
        "## Stage 3: Reap\n**Status**: Deferred\n",
        ["Stage 2: Sow"],
    ),
    "boxes that only confirm the phases": (
        "## Phase 1: Dig\n### 1.1 Install dependencies\n### 1.2 Lift\n## Phase 2: Sow\n"
        "> Status: `[x] done`\n## Testing checklist\n- [ ] It drains\n",
        ["1.1 Install dependencies", "1.2 Lift"],
    ),
    "stories among requirements": ("## Requirements\n### US-1: Sow\n- [ ] thin\n", ["US-1: Sow"]),
    "plain bullets": ("# TODO\n- Dig ✅\n- ~~Mow~~\n- Sow\n  - thinly\n", ["Sow"]),
    "what remains beside what is ticked": (
        "## Completed\n- [x] Dig\n## Remaining tasks\n1. Sow\n2. Reap\n",
        ["Sow", "Reap"],
    ),
    "a phase as a box": ("- [ ] Phase 1: Beds\n  - [ ] Dig\n  - [ ] Sow\n", ["Dig", "Sow"]),
    "a phase named like notes": ("## Phase 2: Quality gates\n- [ ] Lint\n", ["Lint"]),
    "nested checks": (
        "- [ ] Dig; check: `make a`\n  - [ ] Drain; check: `make b`\n  - [ ] lift\n",
        ["Dig; check: `make a`", "Drain; check: `make b`"],
    ),
    "a group of checked boxes": (
        "- [ ] Beds\n  - [ ] Dig; check: `make`\n",
        ["Dig; check: `make`"],
    ),
    "two spaces under a number": ("9. [ ] Dig\n  - [ ] lift\n10. [ ] Sow\n", ["Dig", "Sow"]),
    "comments and front matter": (
        "---\ntags:\n  - beds\n---\n<!--\n- [ ] Mow\n-->\n<details>\n- [ ] Sow\n\n</details>\n",
        ["Sow"],
    ),
    "a diagram": ("## Beds\n- [ ] Sow\n\n## Map\n| a |\n| b |\n", ["Sow"]),
    "a list of objects": (
        '[{"description": "Sow", "passes": false}, {"name": "Dig", "done": true}]',
        ["Sow"],
    ),
    "tags": (
        '{"a": {"tasks": [{"title": "Dig"}]}, "master": {"tasks": [{"title": "Sow"}]}}',
        ["Sow"],
    ),
}


@pytest.mark.parametrize(("text", "expected"), SHAPES.values(), ids=SHAPES)
def test_tasks_are_found_by_structure(text, expected):
    assert items(text) == expected
    assert_plan_holds(text.encode())


@pytest.mark.parametrize(
    ("mark", "status"),
    [
        *((mark, "pending") for mark in ("-", "~", "/", ">", "P")),
        *((mark, "done") for mark in ("X", "✓", "✔️", "✅")),
        *((mark, "blocked") for mark in ("!", "?", "k")),
    ],
)
def test_no_mark_refuses_a_file(mark, status):
    assert parse(f"- [ ] Dig\n- [{mark}] Sow\n").rows[1].status == status


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("- [ ]* Mow", "optional"),
        ("- [ ] Mow (optional)", "optional"),
        ("- [ ] **Optional:** Mow", "optional"),
        ("- [ ] [DEFERRED] Mow", "deferred"),
        ("- [ ] Mow - deferred until June", "deferred"),
        ("- [-] ~~Mow~~", "cancelled"),
        ("- [ ] Mow\n  - Status: won't do", "cancelled"),
        ("- [ ] Manually verify the lawn", "a manual step"),
        ("## Phase 9: Future enhancements\n- [ ] Mow", "future work"),
        ("## Out of scope\n- [ ] Mow", "cancelled"),
        ("## Nice to have\n### Lawn\n- [ ] Mow", "optional, under “Nice to have”"),
        ("## Post-Completion\n- [ ] Mow", "a manual step"),
        ("## Definition of done\n- [ ] Mown", "listed under"),
        ("## Completed\n- [ ] Mow", "listed under"),
        ("- [ ] Mow ✅ DONE (May)", "its title says"),
        ("## Phase 2: Lawn\n- Mow", "a phase with no task"),
        ("- Mow", "it has no box"),
        ("- [x] Dig\n  - [ ] Mow", "under a finished task"),
    ],
)
def test_what_is_not_work_is_left_out_with_its_reason(text, why):
    text = f"- [ ] Sow\n{text}\n"
    [(_, reason)] = left_out(text)
    assert (items(text), reason[: len(why)]) == (["Sow"], why)


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Make the name (optional) a wider field",
        "- [ ] Add the state CANCELLED",
        "- [ ] Parse `x (optional)`",
        "- [ ] Review: the pump code",
        "- [ ] Cache - skip if fresh",
        "- [ ] Manual entry of weights",
        "## Optional arguments\n- [ ] Sow",
        "## Skip to content link\n- [ ] Sow",
        "## Phase 4: Complete testing\n- Sow\n## Phase 5: Review ✅\n- Look",
        "## Phase 1 ✅\n- [ ] Sow",
        "## Task 1: Show ✓ after saving",
        "# Future plans\n- [ ] Sow",
    ],
)
def test_a_word_in_a_subject_is_no_state(text):
    assert [row.status for row in open_rows(text)] == ["pending"]


@pytest.mark.parametrize(
    ("lines", "check"),
    [
        ("- **Verify:** `make a`", "make a"),
        ("- Verify: `make a` passes", "make a"),
        ("- Verify: run `make a` and `cd b; make`", "make a && (cd b; make)"),
        ("- Verify: npm test -- cart", "npm test -- cart"),
        ("- Verify:\n    - `make a`\n    - `make b`\n  - `make c`", "make a && make b"),
        (
            "- Verify:\n    ```sh\n    cd a  # first\n    make \\\n      b\n    ```",
            "cd a && make b",
        ),
        ("- [ ] Verify: `make a`", "make a"),
        ("- Verify: make sure that it drains", ""),
        ("- Verify: `grep old src` finds nothing", ""),
        ("- Verify: `README.md` names it", ""),
        ("- Verify: `npm run dev`", ""),
        ("- Verify: `pytest <file>`", ""),
        ("- Check: `beds.py` is gone", ""),
        ("```\n  Verify: `make a`\n  ```", ""),
    ],
)
def test_a_verify_line_is_the_check_if_it_is_a_command(lines, check):
    (row,) = open_rows(f"- [ ] Dig\n  {lines}\n")
    assert (row.item, row.check) == ("Dig", check)


def test_code_after_the_word_check_is_not_always_a_check():
    assert open_rows("- [ ] Add a health check: `/ready`\n")[0].check == ""


def test_validation_commands_serve_the_tasks_that_have_no_check():
    text = (
        "## Validation commands\n- Tests: `make a`\n- `make b` - the linter\n## Phase 1\n"
        "- [ ] Dig\n- [ ] Sow\n  - Verify: `make c`\n### Validation\n- `make d`\n"
    )
    assert [row.check for row in open_rows(text)] == ["make a && make b", "make c"]


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("- [ ] a\n- [ ] b\n## More\n- [ ] c", "a b c"),
        ("## 4. Tasks\n- [ ] a\n- [ ] b", "a b"),
        ("- [ ] BUG-01 a\n- [ ] BUG-02 b", "a b"),
        ("1. [ ] a\n2. [x] b\n3. [ ] c", "a c<a"),
        ("## Phase 1\n- [ ] a\n- [ ] b\n## Phase 2\n- [ ] c", "a b<a c<b"),
        ("- [ ] T1 a\n- [ ] T2 [P] b\n- [ ] T3 [P] c\n- [ ] T4 d", "a b<a c<a d<b<c"),
        ("## Phase 1\n- [ ] [P] a\n- [ ] [P] b\n## Phase 2\n- [ ] [P] c", "a b c<a<b"),
        ("- [ ] T1 [P] a\n- [ ] T2 [P] b\n- [ ] T3 [P] c (blocked by T1-T2)", "a b c<a<b"),
        ("1. a\n2. b\n   - Dependencies: none\n3. c", "a b c<a<b"),
        ("1. a\n2. b\n3. c\n   - Depends on: Task 1", "a b<a c<a"),
        ("1. a\n2. b\n   - Dependencies: the pump driver 2", "a b<a"),
        ("1. a (depends on Task 3)\n2. b\n3. c", "a<c b<a c"),
        ("- [ ] a\n  - Depends on: b\n- [ ] b", "a<b b"),
        ("- [ ] 1. [P] a\n- [ ] 2. [P] b (after 1 failure)", "a b"),
        ("## Low priority\n- [ ] a\n## High priority\n- [ ] b\n- [ ] c (P0)", "c b a"),
        ("## Low priority\n1. a\n## High priority\n1. b", "b a<b"),
        ("## Phase 1\n- [ ] a\n## Phase 2 (Priority: P1)\n- [ ] b", "a b<a"),
        (
            '[{"id": 1, "title": "a", "priority": 2}, {"id": 2, "title": "b", "priority": 1}]',
            "b a<b",
        ),
        ('[{"id": 1, "title": "a", "deps": []}, {"id": 2, "title": "b", "deps": []}]', "a b"),
    ],
)
def test_order(text, order):
    assert waits(text) == order


def test_a_task_that_needs_one_that_is_left_out_is_parked():
    (row,) = open_rows("- [ ] T1 Dig (deferred)\n- [ ] T2 Sow (depends on T1)\n")
    assert (row.status, "line 1" in row.evidence) == ("blocked", True)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("- [ ] T1 a\n- [ ] T2 b (depends on T9)\n", 2, "task T9"),
        ("1. a\n   - Depends on: Task 2\n2. b\n   - Depends on: Task 1\n", 1, "cycle"),
        ("- [ ] a\n\n```\n- [ ] b\n", 3, "never closed"),
        ('{"tasks": [\n{"title": "a"},\n]}', 3, "not valid JSON"),
        ('{"tasks": [\n{"id": 1}]}', 2, "title"),
        ('{"a": {"tasks": [{"title": "a"}]},\n"b": {"tasks": [{"title": "b"}]}}', 2, "second list"),
        ("- [ ] a\n\x1b[32m- [ ] b\n", 2, "colour code"),
        ('{"name": "a"}', 0, "found no tasks"),
        ('{"a": ' + "[" * 5000, 0, "nested at most"),
        ("# Pump\n## Install\n1. Unpack it\n2. Plug it in\n", 0, "found no queue"),
    ],
)
def test_what_is_really_unclear_names_its_line(text, line, cause):
    [(found_line, found_cause)] = problems(text)
    assert (found_line, cause in found_cause) == (line, True)


def test_no_break_spaces_from_a_paste_are_spaces_unless_a_command_quotes_them():
    (row,) = open_rows(
        "## Task 1: Dig\n- [ ] lift\nVerify: `grep 'a b' c`\n".replace(" ", "\u00a0")
    )
    assert (row.item, row.check) == ("Task 1: Dig", "grep 'a\u00a0b' c")


def test_a_long_task_has_a_short_goal_and_loses_no_word():
    text = "Sow " + "very " * 100 + "thinly"
    (row,) = open_rows(f"- [ ] {text}\n")
    assert (len(goal_of(row.item)) <= 121, row.details) == (True, text)


def test_a_plan_past_its_limit_is_refused():
    with pytest.raises(OperatorError, match="at most 50,000 lines"):
        parse("- a\n" * 50_001)


def test_a_plan_is_never_edited_as_a_checklist_is():
    queue = parse("## Task 1: Dig\n- [ ] lift\n")
    with pytest.raises(OperatorError, match="this is a plan"):
        queue.add({"item": "Sow"})


def test_a_checklist_keeps_its_steps_and_order_as_a_table():
    queue = parse("## Beds\n1. [ ] Dig\n   - [ ] lift\n2. [ ] Sow\n\nA note.\n")
    before = meaning(queue)
    queue.add({"item": "Reap", "details": "In\n\nAugust"})
    assert meaning(parse(queue.to_bytes())) == [*before, queue.rows[2]._replace(line=0)]
    assert queue.to_bytes().endswith(b"### Details of Q-03\n\n> In\n>\n> August\n\nA note.\n")


def test_a_quoted_note_after_a_checklist_joins_no_rows_details():
    queue = assert_plan_holds(b"- [ ] Dig\n  - deep\n\n> A note.\n")
    assert queue.rows[0].details == "- deep"


def test_a_table_is_read_without_the_markdown_parser():
    code = (
        "import sys, datetime, awayrun.queue.sources; from awayrun.queue.table import Queue;"
        "Queue.parse(b'id | item\\nA | a', 'q', datetime.UTC);"
        "sys.exit('markdown_it' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
