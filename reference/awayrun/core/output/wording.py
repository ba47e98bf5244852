"""What one line of text reports: a kind of failure, and the model that it concerns."""

import re
from typing import NamedTuple

from awayrun.core.claude.outcome import Kind
from awayrun.core.output.families import earliest_family
from awayrun.core.output.quota import MODEL_FAMILIES

MAX_READ_CHARS = 1000
# Room for a prefix such as "Error: Claude AI" before the words that matter.
MAX_OPENING_CHARS = 48

_ESCAPES = re.compile(r"\x1b\[[\d;?]{0,32}[A-Za-z]|\x1b\][^\x07\x1b]{0,512}(?:\x07|\x1b\\)")
_PLAIN = str.maketrans("’‘ʼ‑\u00a0\u202f\t", "'''-   ", "\ufeff\r")
_QUOTE = re.compile(r"[\"`“«]|(?<!\w)'")
_API_ERROR = re.compile(
    r'(?:\bapi error\b|^\{"type": ?"error"|^error(?=: [45]\d\d ))'
    r"(?:\W{0,4}(?:request rejected \()?([45]\d\d)\b)?"
)
_NOTICE = re.compile(
    r"\b(?:approaching|nearing|close to|almost|about to) [^.·]{0,40}limit"
    r"|\b\d\d?% (?:of|used)|\bnow using\b|\bswitched to\b"
)
_FULL_DISK = re.compile(r"disk quota|no space left|enospc|\bdisk\b.{0,120}\bfull\b")

_KNOWN_MODEL = re.compile(rf"\b({'|'.join(MODEL_FAMILIES)})\b", re.IGNORECASE)
_NEW_MODEL = re.compile(
    r"\b[Yy]our (?:weekly )?(?:Claude )?([A-Z][a-z]{2,20})(?: [\d.]{1,5})?(?: weekly| usage)? limit"
    r"|^(?:Claude )?([A-Z][a-z]{2,20})(?: [\d.]{1,5}| weekly|(?= .*\bmodel)){1,2} limit"
)
_NOT_A_MODEL = re.compile(
    r"Your|The|Claude|Code|Usage|Session|Weekly|Daily|Hourly|Monthly|Message|Token|Rate|Plan"
    r"|Subscription|Free|Pro|Max|Team|Enterprise|Premium|Standard|Account|Organization|Workspace"
)
_ADVICE = re.compile(r"[·∙•|,;]|\. | [-–—] |\b(?:[Ss]witch|[Tt]ry|[Rr]un|[Uu]se)\b")


class Wording(NamedTuple):
    kind: Kind
    start: int  # Where in the line the telling words begin.
    is_api_error: bool = False

    @property
    def is_opening(self) -> bool:
        return self.is_api_error or self.start <= MAX_OPENING_CHARS


def plain(line: str) -> str:
    """Without colour, and with typographic characters as they would be typed."""
    line = line[:MAX_READ_CHARS]
    return (_ESCAPES.sub("", line) if "\x1b" in line else line).translate(_PLAIN).strip()


def read_line(line: str) -> Wording | None:
    """`line` is plain. Words that it only quotes do not count."""
    line = line.lower()
    if _FULL_DISK.search(line):
        return None
    api_error = _API_ERROR.search(line)
    if api_error and not _QUOTE.search(line, 0, api_error.start()):
        found = earliest_family(line[api_error.end() :])
        kind = with_status(found[0] if found else None, int(api_error[1] or 0))
        return Wording(kind, api_error.start(), is_api_error=True) if kind else None
    found = earliest_family(line)
    if not found or _NOTICE.search(line) or _QUOTE.search(line, 0, found[1]):
        return None
    return Wording(*found)


def announces_limit(line: str) -> bool:
    found = read_line(plain(line))
    return found is not None and found.kind == "limit" and found.is_opening


def with_status(kind: Kind | None, status: int) -> Kind | None:
    """Some HTTP statuses settle the matter. Others speak only where the words do not."""
    if status == 401:
        return "auth"
    if status >= 500:
        return "transient"
    by_status: dict[int, Kind] = {
        402: "billing",
        403: "auth",
        404: "usage_error",
        408: "transient",
        413: "context",
        429: "transient",
    }
    return kind or by_status.get(status)


def named_model(line: str) -> str | None:
    """The family that the line is about, not one that it advises switching to."""
    subject = _ADVICE.split(line, maxsplit=1)[0]
    if known := _KNOWN_MODEL.search(subject):
        return known[1].lower()
    new = _NEW_MODEL.search(line)
    if not new or new.end() > len(subject) or _NOT_A_MODEL.fullmatch(new[1] or new[2]):
        return None
    return (new[1] or new[2]).lower()
