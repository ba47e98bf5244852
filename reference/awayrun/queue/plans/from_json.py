"""Reads a JSON plan: a list of objects, each with a title and some sign of how far it has got."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from awayrun.queue.plans.commands import commands_in, joined
from awayrun.queue.plans.model import USUAL_PRIORITY, Dependency, Edit, Plan, Task
from awayrun.queue.plans.wording import LEFT_OUT, gist_of, priority_in, state_named, words_in
from awayrun.queue.row import headline, without_check_labels
from awayrun.text.characters import storable

Path = tuple[str | int, ...]

# Keys are compared in lower case, without `_` and `-`.
LIST_KEYS = ("tasks", "userstories", "stories", "features", "items", "todos", "phases", "epics")
TITLE_KEYS = ("title", "name", "task", "story", "summary", "description", "content")
DONE_KEYS = ("passes", "passed", "done", "completed", "complete")
STATUS_KEYS = ("status", "state")
DEPENDENCY_KEYS = ("dependencies", "dependson", "blockedby", "deps", "after")
CHECK_KEYS = ("check", "verify", "verification", "verifycommand", "testcommand", "teststrategy")
VALIDATION_KEYS = ("validationcommands", "validation", "qualitygates", "testcommand")
OVERVIEW_KEYS = ("description", "overview", "goal", "summary")
UNSHOWN_KEYS = (
    "id",
    "priority",
    "updatedat",
    "createdat",
    *DONE_KEYS,
    *STATUS_KEYS,
    *DEPENDENCY_KEYS,
)
DEFAULT_TAG = "master"
MAX_DEPTH = 50
TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+')


def read_json(texts: Sequence[str]) -> Plan:
    text = "".join(texts)
    try:
        spans = _spans_in(text)
        document = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        line = bisect_right(list(accumulate(map(len, texts[:-1]))), error.pos)
        return Plan(problems=[(f"this is not valid JSON: {error.msg}", line)])
    except ValueError as error:
        return Plan(problems=[(str(error), -1)])
    return _Reader(texts, spans).plan(document)


class _Reader:
    def __init__(self, texts: Sequence[str], spans: dict[Path, tuple[int, int]]) -> None:
        self._starts = [0, *accumulate(map(len, texts))]
        self._spans = spans
        self._plan = Plan(follows_priorities=True)

    def plan(self, document: Any) -> Plan:
        plan = self._plan
        lists = dict(_lists_in(document, ()))
        chosen = [path for path in lists if path[:1] == (DEFAULT_TAG,) or len(path) < 2] or [*lists]
        if not chosen:
            cause = 'found no tasks; put them in a list named "tasks" or "userStories"'
            return Plan(problems=[(cause, -1)])
        if len({path[:-1] for path in chosen}) > 1:
            cause = f"a second list of tasks, and none is under {DEFAULT_TAG!r}; keep one in a file"
            return Plan(problems=[(cause, self._line(chosen[1]))])
        for path, entries in lists.items():
            if path in chosen:
                self._read_list(entries, path, ())
            else:
                name = storable(str(path[0]))
                plan.tasks.append(
                    Task(self._line(path), name, name, left_out="another tag's tasks")
                )
        if isinstance(document, dict):
            plan.title = headline(
                _text(_get(document, ("project", "projectname", "title", "name")))
            )
            plan.overview = _text(_get(document, OVERVIEW_KEYS))
            plan.validation = _check(_get(document, VALIDATION_KEYS))
        return plan

    def _read_list(self, entries: list[Any], path: Path, section: tuple[str, ...]) -> None:
        for index, entry in enumerate(entries):
            here = (*path, index)
            title = _text(_get(entry, TITLE_KEYS)) if isinstance(entry, dict) else ""
            if not title:
                self._plan.problems.append(('this task has no "title"', self._line(here)))
            elif _key(str(path[-1:])) in ("phases", "epics") and (key := _list_key(entry)):
                self._read_list(entry[key], (*here, key), (*section, headline(title)))
            else:
                self._plan.tasks.append(self._task(entry, here, title, section))

    def _task(
        self, entry: dict[str, Any], path: Path, title: str, section: tuple[str, ...]
    ) -> Task:
        line, name, short = self._line(path), _text(_get(entry, ("id",))), headline(title)
        label = f"Task {name}" if name.isdigit() else name
        item = without_check_labels(headline(f"{label}: {short}") if name else short)
        task = Task(line, item, gist_of(title), section, names=(name.lower(),))
        shown = {k: v for k, v in entry.items() if _text(v).rstrip(".") != short.rstrip(".")}
        task.body = "\n".join(_described(shown))
        task.wording = words_in(_text(_get(entry, OVERVIEW_KEYS)))
        if check := _check(_get(entry, CHECK_KEYS)):
            task.cells["check"] = check
        state = _state(entry)
        if state == "done":
            task.status = "done"
        elif state in LEFT_OUT:
            task.left_out = state
        elif state != "pending":
            status = headline(_text(_get(entry, STATUS_KEYS)))
            task.status, task.evidence = "blocked", f"its status in the plan is {status or state}"
        task.edits = list(self._edits(entry, path))
        needs = _get(entry, DEPENDENCY_KEYS)
        names = needs if isinstance(needs, list) else _text(needs).split(",")
        task.dependencies = [Dependency(n, line) for each in names if (n := _text(each).lower())]
        task.lists_all_dependencies = any(_key(key) in DEPENDENCY_KEYS for key in entry)
        task.is_in_sequence = bool(name or section)
        rank = priority_in(f"priority {_text(_get(entry, ('priority',)))}")
        task.priority = USUAL_PRIORITY if rank is None else rank
        return task

    def _edits(self, entry: dict[str, Any], path: Path) -> Iterator[Edit]:
        if _state(entry) in LEFT_OUT:
            return
        for key, value in entry.items():
            is_status = _key(key) in STATUS_KEYS and isinstance(value, str)
            if (_key(key) in DONE_KEYS and value is False) or (
                is_status and state_named(value) != "done"
            ):
                start, stop = self._spans[*path, key]
                line = self._line((*path, key))
                offset = self._starts[line]
                yield Edit(line, start - offset, stop - offset, '"done"' if is_status else "true")
            elif isinstance(value, list):
                for index, inner in enumerate(value):
                    if isinstance(inner, dict):
                        yield from self._edits(inner, (*path, key, index))

    def _line(self, path: Path) -> int:
        return bisect_right(self._starts, self._spans[path][0]) - 1


def _spans_in(text: str) -> dict[Path, tuple[int, int]]:
    """Return where each value's first token lies, since the `json` module does not tell."""
    spans = {}
    path: list[str | int] = []
    wants_key = False
    for token in TOKEN.finditer(text):
        word = token[0]
        if word in ("}", "]"):
            del path[-1:]
            wants_key = False
        elif word == "," and path:
            wants_key = isinstance(last := path[-1], str)
            path[-1] = last + 1 if isinstance(last, int) else last
        elif wants_key and word[0] == '"':
            path[-1], wants_key = (
                json.JSONDecoder(strict=False).raw_decode(text, token.start())[0],
                False,
            )
        elif word != ":":
            spans[tuple(path)] = token.span()
            if word in ("{", "["):
                wants_key = word == "{"
                path.append("" if wants_key else 0)
        if len(path) > MAX_DEPTH:
            raise ValueError(f"a plan is nested at most {MAX_DEPTH} levels deep")
    return spans


def _lists_in(value: Any, path: Path) -> Iterator[tuple[Path, list[Any]]]:
    """Yield the document's list of tasks, or the list of each of its tags."""
    if isinstance(value, list) and not path:
        yield path, value
    elif isinstance(value, dict) and (key := _list_key(value)):
        yield (*path, key), value[key]
    elif isinstance(value, dict) and not path:
        for tag, inner in value.items():
            yield from _lists_in(inner, (tag,))


def _list_key(entry: dict[str, Any]) -> str:
    keys = {_key(key): key for key, value in entry.items() if isinstance(value, list) and value}
    return next((keys[name] for name in LIST_KEYS if name in keys), "")


def _key(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _get(entry: dict[str, Any], names: Sequence[str]) -> Any:
    """Return the value of the first of these keys that has one."""
    values = {_key(key): value for key, value in entry.items() if value or value == 0}
    return next((values[name] for name in names if name in values), None)


def _text(value: Any) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return "" if value is None or isinstance(value, list | dict) else storable(str(value))


def _state(entry: dict[str, Any]) -> str:
    """Return the entry's key in STATES, or "" for a status that means nothing known."""
    if _get(entry, DONE_KEYS) in (True, "true"):
        return "done"
    flags = (name for name in ("optional", "skipped", "blocked") if _get(entry, (name,)) is True)
    return state_named(next(flags, "") or _text(_get(entry, STATUS_KEYS)) or "pending")


def _check(value: Any) -> str:
    texts = map(_text, value if isinstance(value, list) else [value])
    return joined([command for text in texts for command in commands_in(text)])


def _described(entry: dict[str, Any]) -> Iterator[str]:
    """Yield the entry's texts and lists as lines of Markdown."""
    for key, value in entry.items():
        if not value or _key(key) in UNSHOWN_KEYS:
            continue
        label = storable(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key)).capitalize()
        if not isinstance(value, list | dict):
            yield from f"{label}: {_text(value)}".splitlines()
            continue
        yield f"{label}:"
        for inner in value if isinstance(value, list) else [value]:
            lines = _text(inner).splitlines() or [storable(json.dumps(inner, ensure_ascii=False))]
            if isinstance(inner, dict):
                state = _state(inner)
                lines = [*_described(inner), *([f"Status: {state}"] if state != "pending" else [])]
            yield from (f"{'  ' if n else '- '}{line}" for n, line in enumerate(lines))
