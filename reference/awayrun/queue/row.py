"""Defines a queue's row: what its cells mean, when it may be claimed, and how ids are given."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Literal, NamedTuple, cast, get_args
from unicodedata import normalize

from awayrun.queue.kinds import KINDS, RowKind
from awayrun.text.markdown import as_code, code_of, split_code
from awayrun.text.times import parse_moment

Status = Literal["pending", "claimed", "done", "blocked"]

AGENTS = tuple(filter(None, KINDS))
# These columns say what a row asks for, as opposed to how far it has got.
ASKING_COLUMNS = (
    "item",
    "agent",
    "check",
    "expect",
    "scope",
    "default",
    "model",
    "engine",
    "details",
    "source",
)
STATUSES: tuple[str, ...] = get_args(Status)
MAX_ID_CHARS = 64
MAX_ITEM_CHARS = 300  # A longer task has a headline as its item, and its text as its details.
MAX_HEADLINE_CHARS = 120
ISSUE_SOURCE = "github-issue:"
SOURCE = re.compile(
    rf"plan:(?P<path>.+)#(?P<key>[0-9a-f-]+)|{ISSUE_SOURCE}(?P<issue>[0-9]{{1,12}})"
)
NOTHING = frozenset(("", "-", "--", "–", "—", "n/a", "none"))
# An id becomes part of file and ref names.
ID = re.compile(r"[\w#][\w#-]*(?:\.\d[\w-]*)*")
CHECK_LABEL = re.compile(r"(?<![a-z-])check[*_]{0,2}\s?[:：][*_]{0,2}\s*(?:run\s+)?(?=`|$)", re.I)
PASSED = re.compile(r"[\s,:(=>→—–-]*(?:(?:expects?|gives|reports|shows|with):? )?(\d+ passed)\b")
DEFAULT = re.compile(r"[,;.(]\s?default\s?[:：]([^;]+?)(?=;|[,.]? check:|$)", re.I)
GLOB = re.compile(r"`([^`]+)`|((?:\{[^{}]*\}|[^\s,;、`])+)")
MAX_FOLLOW_ONS = 8
# The evidence begins with these after `away answer`, `away drop` and the close-out.
ANSWERED = "answered: "
DROPPED = "dropped"
UNFINISHED = "unfinished at close-out"
_CONTINUED = re.compile(r"; continued in (\S+)$")
_KEPT = re.compile(r"work kept in (refs/away/[^\s;]+)")
MAX_DIGITS = 9


class Row(NamedTuple):
    id: str
    item: str
    agent: str = ""  # One of AGENTS, or empty.
    status: Status = "pending"
    claimed_by: str = ""
    lease_until: float = 0.0  # Epoch seconds. An empty or unreadable lease is 0: expired.
    attempts: int = 0
    evidence: str = ""
    check: str = ""  # From its column, or from `check:` in the item.
    expect: str = ""
    after: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    default: str = ""
    model: str = ""
    details: str = ""  # The rest of a long task. Prompts take it through `sources.context`.
    source: str = ""  # The plan or issue that it came from, as `sources` describes.
    engine: str = ""  # Only this engine may work it.
    line: int = 0

    @property
    def kind(self) -> RowKind:
        return KINDS[self.agent]


def read_row(cells: Mapping[str, str], line: int, zone: tzinfo) -> Row:
    """Return the row in these cells, with `after` as typed. Raise ValueError if they make none."""
    get = cells.get
    row_id, item = bare(get("id", "")), get("item", "")
    if not row_id:
        raise ValueError("this row has no id; give it one that no other row has")
    if len(row_id) > MAX_ID_CHARS or not ID.fullmatch(row_id):
        raise ValueError(f"{row_id[:MAX_ID_CHARS]!r} is not an id; write one word, such as Q-01")
    if not item:
        raise ValueError(f"{row_id} has no item; say what is to be done")
    # Most cells are empty, and skipping them keeps a large queue quick to read.
    filled = {name: text for name, text in cells.items() if text and text.lower() not in NOTHING}
    agent, status = keyword(get("agent", "")), keyword(get("status", "")) or "pending"
    if agent and agent not in AGENTS:
        raise ValueError(_unknown(row_id, "agent", cells, AGENTS))
    if status not in STATUSES:
        raise ValueError(_unknown(row_id, "status", cells, STATUSES))
    source = get("source", "") if SOURCE.fullmatch(get("source", "")) else ""
    # An issue's title is a stranger's, so nothing is read from it.
    own_words = "" if source.startswith(ISSUE_SOURCE) else item
    check, expect = _check(row_id, filled.get("check", ""), own_words)
    return Row(
        row_id,
        item,
        agent,
        cast(Status, status),
        bare(text) if (text := filled.get("claimed_by")) else "",
        _lease(text, zone) if (text := filled.get("lease_until")) else 0.0,
        _count(filled.get("attempts", "")),
        get("evidence", ""),
        check,
        (_literal(text) if (text := filled.get("expect")) else "") or expect,
        _ids(text) if (text := filled.get("after")) else (),
        tuple(map("".join, GLOB.findall(text))) if (text := filled.get("scope")) else (),
        filled.get("default") or _named_default(own_words),
        bare(text) if (text := filled.get("model")) else "",
        "",
        source,
        keyword(text) if (text := filled.get("engine")) else "",
        line,
    )


def goal_of(item: str) -> str:
    """Return the item without its `check:` clause."""
    parts = split_code(item)
    index, label = _check_label(parts)
    if not label or label.end() < len(parts[index]):
        return item
    before, after = (
        "".join(parts[:index]) + label.string[: label.start()],
        "".join(parts[index + 2 :]),
    )
    if passed := PASSED.match(after):
        after = after[passed.end() :]
    if before.rstrip("* ").endswith("("):
        after = after.replace(")", "", 1)
    after = after if after.strip(" .;") else ""
    if after and not _opens_a_clause(label):
        return item
    return (before.rstrip(" *_;,(—–-") + after).strip() or item


def has_check_clause(text: str) -> bool:
    """Return whether the text gives a check as a row's item does: "…; check: `make`"."""
    if "`" not in text:
        return False
    label = _check_label(split_code(text))[1]
    return bool(label and _opens_a_clause(label))


def cells_in_item(item: str) -> dict[str, str]:
    """Return the cells that an item's clauses fill. Raise ValueError for an unclosed check."""
    check, expect = _check("this task", "", item)
    return {"check": check, "expect": expect, "default": _named_default(item)}


def without_check_labels(item: str) -> str:
    """Drop the colon of "health check: `/ready`", so that the code is not read as a check."""
    parts = split_code(item)
    parts[::2] = [CHECK_LABEL.sub(lambda m: re.sub("[:：]", "", m[0]), p) for p in parts[::2]]
    return "".join(parts)


def headline(text: str) -> str:
    """Return the text's first line, cut short between words and outside code if it is long."""
    line = " ".join(text.strip().partition("\n")[0].split())
    if len(line) <= MAX_HEADLINE_CHARS:
        return line
    parts = split_code(line[:MAX_HEADLINE_CHARS].rsplit(" ", 1)[0])
    parts[-1] = parts[-1].partition("`")[0]
    return "".join(parts).rstrip(" ,;:") + "…"


def identity_of(row: Row) -> str:
    """Return what is equal for two rows that ask for the same task, on any night."""
    return row.source or row.item + row.details


def asked_cells(row: Row) -> dict[str, str]:
    """Return the cells for a new row that asks for the same work."""
    cells = {name: getattr(row, name) for name in ASKING_COLUMNS} | {"scope": scope_text(row.scope)}
    return {name: text for name, text in cells.items() if text}


def scope_text(globs: Iterable[str]) -> str:
    """Return the text from which `read_row` gets exactly these globs."""
    return ", ".join(glob if GLOB.fullmatch(_given(glob)) else f"`{glob}`" for glob in globs)


def cell_text(column: str, value: str) -> str:
    """Return the text from which `read_row` gets exactly `value`."""
    if not value.strip():
        return ""
    is_plain = value == _literal(_given(value.strip()))
    return as_code(value) if column == "check" or (column == "expect" and not is_plain) else value


def is_plausible(column: str, text: str) -> bool:
    """Return whether `text` could be meant for this column, which helps to place a stray pipe."""
    word = keyword(text)
    if column in ("id", "item"):
        return bool(word) and (column == "item" or bool(ID.fullmatch(word)))
    if not word:
        return True
    if column == "check":
        return "`" not in text or text[0] == "`"
    if column in ("attempts", "lease_until"):
        return word[0].isdigit()
    return word in {"agent": AGENTS, "status": STATUSES}.get(column, (word,))


def bare(text: str) -> str:
    """Return the text without emphasis, code marks, full-width forms or invisible characters."""
    if not text.isascii():
        text = "".join(filter(str.isprintable, normalize("NFKC", text)))
    return text.strip("*_` ")


def keyword(text: str) -> str:
    if not text or text in STATUSES or text in AGENTS:
        return text
    return "-".join(_given(bare(text)).lower().replace("_", " ").split())


def _given(text: str) -> str:
    return "" if not text or text.lower() in NOTHING else text


def _unknown(row_id: str, column: str, cells: Mapping[str, str], known: tuple[str, ...]) -> str:
    return f"{row_id} has the unknown {column} {cells[column]!r}; use {', '.join(known)} or nothing"


def _ids(text: str) -> tuple[str, ...]:
    words = map(bare, re.split(r"[\s,;、，&+]+", text))
    return tuple(dict.fromkeys(word for word in words if word and word != "and"))


def _count(text: str) -> int:
    digits = bare(text).partition(".")[0]
    return int(digits[:18]) if digits.isdecimal() else 0


def _lease(text: str, zone: tzinfo) -> float:
    # Only a dated lease counts: any other would move with each reading.
    if not text[:4].isdigit():
        return 0.0
    try:
        return parse_moment(text, 0, zone)
    except ValueError:
        return 0.0


def _literal(text: str) -> str:
    parts = split_code(text) if text[:1] == "`" else ()
    return code_of(parts[1]) if len(parts) == 3 and parts[1] == text else text


def _check(row_id: str, cell: str, item: str) -> tuple[str, str]:
    """Return the check's command, and the count of passing tests that follows it, if any."""
    if cell and cell[0] != "`":
        return cell, ""
    if not cell and "`" not in item:
        return "", ""
    parts = split_code(f"check: {cell}" if cell else item)
    index, label = _check_label(parts)
    if not label:
        return "", ""
    if label.end() < len(parts[index]):
        raise ValueError(f"the check of {row_id} has no closing backtick")
    command, passed = code_of(parts[index + 1]), PASSED.match(parts[index + 2])
    return command if command.strip() else "", passed[1] if passed else ""


def _check_label(parts: list[str]) -> tuple[int, re.Match[str] | None]:
    """Return the index of the part that holds the `check:` label, and the label's match."""
    found: tuple[int, re.Match[str] | None] = 0, None
    for index in range(0, len(parts), 2):
        label = CHECK_LABEL.search(parts[index])
        if label and label.end() < len(parts[index]):
            return index, label
        if label and index + 1 < len(parts):
            found = index, label
            if _opens_a_clause(label):
                break
    return found


def _opens_a_clause(label: re.Match[str]) -> bool:
    """Return whether the label starts a clause, unlike the one in "fix the type check: `x`"."""
    return not label.string[: label.start()].rstrip()[-1:].isalnum()


def _named_default(item: str) -> str:
    if "default" not in item.lower():
        return ""
    parts = split_code(item)
    # Code is blanked out, so that neither the label nor its end is found inside it.
    parts[1::2] = ["x" * len(span) for span in parts[1::2]]
    named = DEFAULT.search("".join(parts))
    if not named:
        return ""
    text = item[named.start(1) : named.end(1)]
    return (text.rpartition(")")[0] or text if named[0][0] == "(" else text).strip()


Lookup = Callable[[str], Row | None]


def is_open(row: Row, max_attempts: int) -> bool:
    """Return whether the row can be claimed, now or after its lease and the rows it waits for."""
    return row.status in ("pending", "claimed") and row.attempts < max_attempts


def is_dropped(row: Row) -> bool:
    return row.status == "blocked" and row.evidence.startswith(DROPPED)


def free_at(row: Row) -> float:
    return row.lease_until if row.status == "claimed" else 0


def waits_for(row: Row, lookup: Lookup) -> Row | None:
    """Return the first row named in `after` that is not done."""
    for name in row.after:
        earlier = lookup(name)
        # A project wave is done only when its last follow-on row is.
        for _ in range(MAX_FOLLOW_ONS):
            if not earlier or earlier.status != "done":
                break
            continued = _CONTINUED.search(earlier.evidence)
            earlier = lookup(continued[1]) if continued else None
        if earlier:
            return earlier
    return None


def kept_work(row: Row) -> str:
    """Return the ref in the row's evidence that its next attempt starts from, or ""."""
    found = _KEPT.search(row.evidence)
    return found[1] if found else ""


def with_kept_work(evidence: str, ref: str) -> str:
    return f"{evidence}; work kept in {ref}" if ref else evidence


def with_follow_on(evidence: str, row_id: str) -> str:
    return f"{evidence}; continued in {row_id}"


class Numbering:
    """Gives new ids in the style of the last numbered id."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._prefix, self._width, self._highest = "Q-", 2, 0
        self._taken = {row_id.lower() for row_id in ids}
        for row_id in reversed(ids):
            prefix = row_id.rstrip("0123456789")
            if 0 < len(row_id) - len(prefix) <= MAX_DIGITS:
                digits = row_id[len(prefix) :]
                self._prefix, self._width = prefix, len(digits)
                break
        self._skip_past(" ".join(ids))

    def retire(self, text: str) -> None:
        """Avoid every id that `text` mentions, unless ids are bare numbers, which abound."""
        if self._prefix:
            self._skip_past(text)

    def peek(self) -> str:
        while (
            row_id := f"{self._prefix}{self._highest + 1:0{self._width}}"
        ).lower() in self._taken:
            self._highest += 1
        return row_id

    def take(self) -> str:
        row_id = self.peek()
        self._highest += 1
        return row_id

    def _skip_past(self, text: str) -> None:
        mention = rf"(?<![\w-]){re.escape(self._prefix)}([0-9]{{1,{MAX_DIGITS}}})(?![0-9])"
        self._highest = max([self._highest, *map(int, re.findall(mention, text, re.I))])


def cycles(rows: Mapping[str, Row]) -> Iterator[list[Row]]:
    """Yield each cycle of rows that wait for each other, once. `rows` is keyed by id."""
    visited: set[str] = set()
    for root in rows:
        if root in visited:
            continue
        # This does not recurse, because a chain of 10,000 rows is deeper than Python's stack.
        trail = {root: iter(rows[root].after)}
        has_cycle = False
        while trail:
            last = next(reversed(trail))
            wanted = next(trail[last], None)
            if wanted is None:
                visited.add(trail.popitem()[0])
            elif wanted in trail and not has_cycle:
                has_cycle = True
                ids = list(trail)
                yield [rows[row_id] for row_id in ids[ids.index(wanted) :]]
            elif wanted in rows and wanted not in visited and wanted not in trail:
                trail[wanted] = iter(rows[wanted].after)
