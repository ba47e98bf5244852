"""Fills in the prompts in `templates/`. A repository may replace any of them with its own."""

import os.path
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from awayrun.config.project import Project
from awayrun.config.settings import Permissions, Places, Settings, tag_of
from awayrun.errors import OperatorError
from awayrun.night.choices import usual_model
from awayrun.night.discovery import MAX_ROWS_AT_NIGHT
from awayrun.night.messages import own_subjects
from awayrun.night.notes import read_rulings
from awayrun.night.state import Launch, RowState
from awayrun.orchestrated import waves
from awayrun.ports import Files, Ports
from awayrun.project.plan import SetupPlan
from awayrun.queue import sources
from awayrun.queue.row import Row
from awayrun.text.characters import decode
from awayrun.text.times import format_moment

MAX_RULINGS_CHARS = 30_000
MAX_KNOWN_ITEMS = 300
SUBJECTS_READ = 50
MAX_REVIEW_DIFF_BYTES = 150_000
JUDGE_DOUBTS = (
    "So no check shows that the task is done, and you must judge that from the change. Approve if"
    " it meets the task and the task itself explains this: documentation, a refactoring, new tests,"
    " or a change to what a test expects. Send it back if a test or script was bent, skipped or"
    " removed to get a pass, or if it changes behaviour and leaves out a test that would fit."
)
OVERRIDES = ".claude/away/prompts"  # This is in the operator's checkout, where no agent writes.
_PLACEHOLDER = re.compile(r"\{\{([A-Z_]+)\}\}")


def template(name: str, files: Files, repository: str) -> str:
    path = f"{repository}/{OVERRIDES}/{name}.md"
    own = files.read(path)
    return _packaged(name) if own is None else decode(own, path)


def fill(text: str, values: Mapping[str, str]) -> str:
    """Fill the placeholders in one pass, so that a row which mentions one stays text."""
    parts = list(_split(text))
    parts[1::2] = [values.get(name, f"{{{{{name}}}}}") for name in parts[1::2]]
    return "".join(parts)


def section(title: str, body: str) -> str:
    """Return a section of a prompt, or nothing if there is no body."""
    return f"\n## {title}\n\n{body.strip()}\n" if body else ""


@cache
def _split(text: str) -> list[str]:
    return _PLACEHOLDER.split(text)


@cache
def _packaged(name: str) -> str:
    with open(
        os.path.join(os.path.dirname(__file__), "templates", f"{name}.md"), encoding="utf-8"
    ) as file:
        return file.read()


def read_entry_template(settings: Settings, files: Files) -> tuple[str, bool]:
    """Return the operator's template, if any, and whether its agent claims rows itself."""
    path = settings.prompt_template or Places(settings).entry_prompt
    data = files.read(path)
    if data is None:
        if settings.prompt_template:
            raise OperatorError("PROMPT_TEMPLATE names a file that does not exist", path)
        return "", False
    text = decode(data, path)
    if "{{ROW_ID}}" in text:
        return text, False
    if "{{QUEUE_LOCK}}" in text and "{{TAG}}" in text:
        return text, True
    raise OperatorError(
        "a prompt template needs {{ROW_ID}} (the watchdog claims the row), or {{QUEUE_LOCK}}"
        " and {{TAG}} (the agent does)",
        path,
    )


def _allowed_checks(test_commands: Sequence[str]) -> str:
    commands = ", ".join(f"`{command}`" for command in test_commands)
    return commands and f"Its check is one of {commands}, plus paths or test names."


def discovery_values(
    project: Project, test_commands: Sequence[str], rows: Sequence[Row], most: int
) -> dict[str, str]:
    return {
        "PROJECTS_DIR": project.projects_dir,
        "BACKLOG": project.backlog_file,
        "MOST_ROWS": str(most),
        "TEST_COMMANDS": _allowed_checks(test_commands),
        "KNOWN_ITEMS": "\n".join(f"- {row.item}" for row in rows[-MAX_KNOWN_ITEMS:]) or "(none)",
    }


class Prompts:
    def __init__(self, plan: SetupPlan, project: Project, ports: Ports) -> None:
        settings = plan.settings
        self._ports = ports
        self._project = project
        self._plan, self._suite = plan, plan.suite
        self._decisions = Places(settings).decisions
        self._entry, self.self_claiming = read_entry_template(settings, ports.files)
        self._templates: dict[str, str] = {}
        self.test_commands = list(dict.fromkeys(filter(None, [*project.test_commands, plan.suite])))
        self._common = {
            "WORKTREE": settings.worktree,
            "RUN_DIR": settings.run_dir,
            "RUN_FOLDER": os.path.relpath(settings.run_dir, settings.worktree),
            "SCRATCH": settings.scratch,
            "QUEUE_LOCK": Places(settings).queue_lock,
            "STOP_AT": format_moment(settings.stop_at, ports.clock.zone)[:16],
            "LEASE_MIN": f"{settings.lease_min:g}",
            "MAX_ATTEMPTS": str(settings.max_attempts),
            "RESERVE_MIN": f"{settings.reserve_min:g}",
            "PROFILE": section(
                "The repository's profile, which outranks the above", project.profile_text
            ),
        }

    def work(
        self,
        record: RowState,
        iteration: int,
        standing: str,
        rows: Sequence[Row],
        permissions: Permissions,
    ) -> str:
        row = record.queued
        gates = self._template("gates-none" if record.gates_none else "gates-on")
        if record.gates_none and row.default:
            gates += f"For an open question, the operator's default is: {row.default}"
        values = self._about(record, iteration, record.lane) | {
            "GUIDE": section("How to work", self._guide(record, rows)),
            "ENVIRONMENT": section("Your environment", self._environment(record, permissions)),
            "SCOPE": section("Change only these paths", "\n".join(row.scope)),
            "COMMIT": section("Your commit", self._commit_guide()),
            "GATES": section("Open questions", gates),
            "FEEDBACK": section("Where things stand", standing),
        }
        if row.kind.needs_check and (not row.check or record.is_check_named):
            values["CHECK"] += section("Proving your work", self._naming_guide(permissions))
        return fill(self._entry or self._template("work"), values)

    @cached_property
    def subjects(self) -> list[str]:
        """The latest commit subjects that people wrote, newest first."""
        workspace = self._ports.workspace
        return own_subjects(workspace.subjects(workspace.tip(), SUBJECTS_READ))

    def review(self, record: RowState, iteration: int, diff: str, lane: int) -> str:
        """Return the reviewer's prompt, with the doubts even if a custom template omits them."""
        text = self._template("review")
        listed = "".join(f"- {doubt[0].upper()}{doubt[1:]}.\n" for doubt in record.doubts)
        doubts = section("What could not be proved", listed and f"{listed}\n{JUDGE_DOUBTS}")
        if len(diff.encode(errors="replace")) >= MAX_REVIEW_DIFF_BYTES - 4:
            diff += "\n\nThe diff is cut short here. Read the rest with `git show` first."
        values = self._about(record, iteration, lane) | {"DIFF": diff, "DOUBTS": doubts}
        return fill(text if "{{DOUBTS}}" in text else text + "{{DOUBTS}}", values)

    def closeout(self, facts: str) -> str:
        values = {"FACTS": facts, "TEST_COMMANDS": _allowed_checks(self.test_commands)}
        return fill(self._template("closeout"), self._common | values)

    def orchestrator(self, iteration: int, phase: str, model: str) -> str:
        is_usual = model == usual_model(self._plan.settings)
        mode = {"PHASE": phase, "MODEL_MODE": "normal" if is_usual else "mechanical-only"}
        return fill(self._entry, self._at(iteration) | mode)

    def _at(self, iteration: int) -> dict[str, str]:
        tag = tag_of(iteration)
        return self._common | {"TAG": tag, "ITER": tag[5:], "BRANCH": self._ports.workspace.branch}

    def _about(self, record: RowState, iteration: int, lane_number: int) -> dict[str, str]:
        row, lane = record.queued, self._ports.workspace.lane_path(lane_number)
        check = row.check and f"    {row.check}\n\nIt must exit 0."
        if row.check and row.expect:
            check += f" Its output must hold: {row.expect}"
        if self._suite:
            check += f"\nThe suite must keep passing: {self._suite}"
        return self._at(iteration) | {
            "ROW_ID": row.id,
            "ITEM": "\n\n".join(filter(None, (row.item, self._context(row)))),
            "LANE": lane,
            "WORKTREE": lane,
            "CHECK": f"\n## The check\n\n{check}\n" if check else "",
            "RULINGS": section("Rulings so far, which bind you", self._rulings()),
        }

    def _context(self, row: Row) -> str:
        workspace, path = self._ports.workspace, sources.plan_path(row)
        return sources.context(row, workspace.read_file(workspace.tip(), path) if path else None)

    def _environment(self, record: RowState, permissions: Permissions) -> str:
        """Return what is installed in the lane, and what its commands can reach."""
        plan, lines = self._plan, []
        if setup := plan.describe():
            lines.append(f"The project's dependencies are installed already ({setup}).")
        if plan.detected.virtualenvs:
            lines.append("The checkout's own Python environment is on PATH.")
        if plan.watches_manifests:
            lines.append(
                "If you need a package, add it to the manifest even if you cannot install it, and"
                " to the lock file if you can. The set-up then runs again before the check, so"
                " never edit an installed package."
            )
        lines.append(f"Run the suite with: {self._suite}" if self._suite else "There is no suite.")
        if permissions == "sandbox":
            ports, hosts = plan.confinement(self._ports.workspace.lane_path(record.lane)).reach
            reach = ", ".join([*(f"localhost:{port}" for port in ports), *hosts])
            lines.append(
                "Commands run in a sandbox. They can write only in the checkout, the package caches"
                " and $TMPDIR, and connect only to servers that the same command starts"
                + (f", and to: {reach}." if reach else ". There is no network.")
            )
            lines.append("The user's other files and secret variables are hidden.")
        lines.append(f"A command may run for {plan.settings.check_min:g} minutes.")
        return "\n".join(lines)

    def _naming_guide(self, permissions: Permissions) -> str:
        guide = self._template("no-check")
        if permissions == "sandbox":
            return guide
        if commands := ", ".join(f"`{command}`" for command in self.test_commands):
            return f"{guide}It must be one of {commands}, plus paths or test names."
        return "This task has no check, so a second agent will review it. Add a test if one fits."

    def _commit_guide(self) -> str:
        listed = "".join(f"\n    {subject}" for subject in self.subjects)
        guide = "Give its message as `commit_message`: a subject and, if useful, a short body."
        return f"{guide} Write it in the style of these recent ones:\n{listed}" if listed else guide

    def _guide(self, record: RowState, rows: Sequence[Row]) -> str:
        row = record.queued
        if row.kind.finds_work:
            values = discovery_values(self._project, self.test_commands, rows, MAX_ROWS_AT_NIGHT)
            return fill(self._template("discover"), values)
        if not row.kind.is_wave:
            return row.kind.name and self._template(row.kind.name)
        wave = waves.wave_of(row)
        if not wave:
            return "If there is a `project-workflow` skill, use it."
        first, last = waves.group_from(record.step)
        return fill(
            self._template("project"),
            {
                "PROJECT": wave.project,
                "WAVE": str(wave.number),
                "FIRST_STEP": str(first),
                "LAST_STEP": str(last),
                "STATUS_FILE": f"{self._project.projects_dir}/{wave.project}-*/STATUS.md",
            },
        )

    def _rulings(self) -> str:
        return read_rulings(self._ports.files, self._decisions)[-MAX_RULINGS_CHARS:]

    def _template(self, name: str) -> str:
        if name not in self._templates:
            repository = self._ports.workspace.main_checkout
            self._templates[name] = template(name, self._ports.files, repository)
        return self._templates[name]


def standing_of(
    record: RowState, conflicts: Iterable[str], is_resumed: bool, forerunner: Launch | None
) -> str:
    """Return what an agent is told of the row's earlier launches."""
    lines = []
    if is_resumed:
        lines.append("You have worked on this task above. Go on from there; repeat nothing.")
    if forerunner:
        cut = ", and was cut short" if forerunner.pause_reason else ""
        lines.append(f"Another agent began this task{cut}. Take over what it got right.")
        lines += [f"It said: {forerunner.summary}"] * bool(forerunner.summary)
        lines += [f"Its last step was: {forerunner.activity}"] * bool(forerunner.activity)
    if record.work:
        lines.append("The work done so far is in the checkout, uncommitted: see `git status`.")
    if conflicted := ", ".join(conflicts):
        lines.append(f"Other work has landed since. Resolve the conflict markers in: {conflicted}")
    return "\n\n".join([*lines, record.feedback]).strip()
