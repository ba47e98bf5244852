"""What the cells of a row mean."""

import re
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import cast, get_args
from unicodedata import normalize

from awayrun.core.queue.row import AGENTS, ASKING_COLUMNS, Row, Status
from awayrun.core.text.markdown import as_code, code_of, split_code
from awayrun.core.text.times import parse_moment

STATUSES: tuple[str, ...] = get_args(Status)
MAX_ID_CHARS = 64
NOTHING = frozenset(("", "-", "--", "–", "—", "n/a", "none"))

# An id becomes part of file and ref names.
ID = re.compile(r"[\w#][\w#-]*(?:\.\d[\w-]*)*")
CHECK_LABEL = re.compile(r"(?<![a-z-])check[*_]{0,2}\s?[:：][*_]{0,2}\s*(?:run\s+)?(?=`|$)", re.I)
PASSED = re.compile(r"[\s,:(=>→—–-]*(?:(?:expects?|gives|reports|shows|with):? )?(\d+ passed)\b")
DEFAULT = re.compile(r"[,;.(]\s?default\s?[:：]([^;]+?)(?=;|[,.]? check:|$)", re.I)
GLOB = re.compile(r"`([^`]+)`|((?:\{[^{}]*\}|[^\s,;、`])+)")


def read_row(cells: Mapping[str, str], line: int, zone: tzinfo) -> Row:
    """ValueError with the cause if the cells make no row. `after` is left as typed."""
    get = cells.get
    row_id, item = bare(get("id", "")), get("item", "")
    if not row_id:
        raise ValueError("this row has no id; give it one that no other row has")
    if len(row_id) > MAX_ID_CHARS or not ID.fullmatch(row_id):
        raise ValueError(f"{row_id[:MAX_ID_CHARS]!r} is not an id; write one word, such as Q-01")
    if not item:
        raise ValueError(f"{row_id} has no item; say what is to be done")
    # Most cells are empty, and cost nothing from here on.
    filled = {name: text for name, text in cells.items() if text and text.lower() not in NOTHING}
    agent, status = keyword(get("agent", "")), keyword(get("status", "")) or "pending"
    if agent and agent not in AGENTS:
        raise ValueError(_unknown(row_id, "agent", cells, AGENTS))
    if status not in STATUSES:
        raise ValueError(_unknown(row_id, "status", cells, STATUSES))
    check, expect = _check(row_id, filled.get("check", ""), item)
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
        filled.get("default") or _named_default(item),
        bare(text) if (text := filled.get("model")) else "",
        line,
    )


def goal_of(item: str) -> str:
    """The item without its `check:` clause."""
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


def asked_cells(row: Row) -> dict[str, str]:
    """The cells of another row that asks for the same."""
    cells = {name: getattr(row, name) for name in ASKING_COLUMNS} | {"scope": scope_text(row.scope)}
    return {name: text for name, text in cells.items() if text}


def scope_text(globs: Iterable[str]) -> str:
    """The text from which `read_row` gets exactly these globs."""
    return ", ".join(glob if GLOB.fullmatch(_given(glob)) else f"`{glob}`" for glob in globs)


def cell_text(column: str, value: str) -> str:
    """The text from which `read_row` gets exactly `value`."""
    if not value.strip():
        return ""
    is_plain = value == _literal(_given(value.strip()))
    return as_code(value) if column == "check" or (column == "expect" and not is_plain) else value


def is_plausible(column: str, text: str) -> bool:
    """Whether `text` could be meant for this column. This tells where a stray pipe belongs."""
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
    """Without emphasis, code marks, full-width forms or invisible characters."""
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
    """The command, and the count of tests that follows it."""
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
    """The part whose label stands before the check, or before a backtick that is never closed."""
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
    """In "fix the type check: `mypy` fails; check: `make`" only the second label does."""
    return not label.string[: label.start()].rstrip()[-1:].isalnum()


def _named_default(item: str) -> str:
    if "default" not in item.lower():
        return ""
    parts = split_code(item)
    # Blanked out, code can hold neither the label nor its end.
    parts[1::2] = ["x" * len(span) for span in parts[1::2]]
    named = DEFAULT.search("".join(parts))
    if not named:
        return ""
    text = item[named.start(1) : named.end(1)]
    return (text.rpartition(")")[0] or text if named[0][0] == "(" else text).strip()
