"""Families of wording: which kind of failure one line of text reports.

A family is the vocabulary of one kind of failure, not a list of known messages. Where a line
draws on several, the earliest counts, since what follows is advice. Every repeat is bounded.
"""

import re
from typing import NamedTuple

from awayrun.core.outcome import Kind
from awayrun.core.output.quota import MODEL_FAMILIES

MAX_READ_CHARS = 1000
# Room for a prefix such as "Error: Claude AI" before the words that matter.
MAX_OPENING_CHARS = 48

_ESCAPES = re.compile(r"\x1b\[[\d;?]{0,32}[A-Za-z]|\x1b\][^\x07\x1b]{0,512}(?:\x07|\x1b\\)")
_PLAIN = str.maketrans("’‘ʼ‑\u00a0\u202f\t", "'''-   ", "\ufeff\r")
_QUOTE = re.compile(r"[\"`“«]|(?<!\w)'")
_API_ERROR = re.compile(
    r'(?:\bapi error\b|^\{"type": ?"error")(?:\W{0,4}(?:request rejected \()?([45]\d\d)\b)?'
)
_NOTICE = re.compile(
    r"\b(?:approaching|nearing|close to|almost|about to) [^.·]{0,40}limit"
    r"|used \d\d?% of|\bnow using\b|\bswitched to\b"
)
_FULL_DISK = re.compile(r"disk quota|no space left|enospc|\bdisk\b.{0,120}\bfull\b")

_NOUN = r"(?:limits?|quota|cap|allowance|budget)"
_WORD = r"[\w$'-]{1,24}(?:\.\d{1,2})?"
_SPENT = r"(?:reached|exceeded|exhausted|hit|used up)"
# Something has run out. The words before the noun say what.
_EXHAUSTION = re.compile(
    rf"\b(?:{_SPENT}|exceeds?|used (?:all|100%)(?: of)?|(?:are|'re) (?:at|over)) "
    rf"(?P<object>(?:{_WORD} ){{0,5}}?{_NOUN})\b(?! {_SPENT})"
    rf"|(?<![\w'-])(?P<subject>(?:{_WORD} ){{0,4}}?{_NOUN})(?: for(?: {_WORD}){{1,3}})?"
    rf"(?: (?:has|have|is|was))?(?: been)? {_SPENT}\b"
)
_MONEY = re.compile(r"spend|month|credit|budget|billing|cost|\$|specified")
_PACE = re.compile(r"\brate\b|concurren|minute|\brequests? limit")
_SIZE = re.compile(r"context|output|length|input")
_PLAN = re.compile(
    r"usage|session|week|daily|\bday\b|hour|\b\dh\b|plan|subscription|message|model|quota|allowance"
    rf"|claude|\b(?:{'|'.join(MODEL_FAMILIES)})\b|^(?:your |error )?limits?$"
)
_RESET = re.compile(r"\breset|\|\d{10}")
_PLAN_RESET = re.compile(r"(?:hour|session|weekly) limit (?:will )?reset")

_FAMILIES: list[tuple[Kind, re.Pattern[str]]] = [
    ("budget", re.compile(r"exceeded usd budget|reached max(?:imum)? budget")),
    ("max_turns", re.compile(r"reached max(?:imum)?(?: number of)? turns")),
    (
        "usage_error",
        re.compile(
            r"^error: (?:unknown (?:option|command)|option |missing required|too many arguments)"
            r"|^(?:error: (?:invalid |when using )?)?--[a-z]|^.{0,200} was read as a value of --"
            r"|input (?:must be provided|contained only)|session id \S{1,64} is already in use"
            r"|no conversation found|no deferred tool marker|(?:settings|prompt) file not found"
            r"|invalid (?:session id|mcp config|model)|cannot be launched inside"
            r"|issue with the selected model|model\b.{0,60}\b(?:not found|does not exist)"
            r"|safeguards flagged|usage policy|content filtering policy|auto mode could not check"
        ),
    ),
    (
        "context",
        re.compile(
            r"(?:prompt|input|conversation|request) (?:is |was )?too (?:long|large)"
            r"|context (?:window|length|limit)\b.{0,20}\b(?:exceeded|full|reached)"
            r"|exceeds?\b.{0,40}\bcontext|maximum context|output token maximum|autocompact"
        ),
    ),
    (
        "auth",
        re.compile(
            r"(?:invalid|missing|incorrect|no) (?:x-)?(?:api.key|bearer token|auth|credentials)"
            r"|not (?:logged|signed) in|(?:run|use) /login|(?:log|sign) ?in again|unauthori[sz]ed"
            r"|(?:failed|unable) to (?:authenticate|refresh oauth)"
            r"|authentication.(?:error|failed|required)|could not (?:load|resolve).{0,40}credential"
            r"|(?:token|login|session|credentials?|api key) (?:has |have |is |was )?(?:been )?"
            r"(?:expired|revoked|invalid)|(?:account|organization) (?:is|has been) "
            r"(?:on hold|disabled|suspended)|organization has disabled|disabled organization"
            r"|does not have access to claude"
        ),
    ),
    (
        "billing",
        re.compile(
            r"(?:credit|account) balance|insufficient.(?:credit|funds|balance|quota)"
            r"|payment (?:required|failed|method)|(?:credits|extra usage) (?:is |are )?required"
            r"|(?:uses|requires) (?:usage credits|extra usage)|billing.(?:error|issue)"
        ),
    ),
    (
        "limit",
        re.compile(
            r"\bout of (?:\w{1,12} )?(?:usage|messages|quota)|spending cap reached"
            r"|too many (?:tokens|requests) per day|usage.limit.(?:reached|exceeded)"
            r"|\bno (?:usage|quota|messages) (?:left|remaining)"
        ),
    ),
    (
        "transient",
        re.compile(
            r"temporar(?:y|ily)|limit unavailable|overloaded|high (?:load|demand)|at capacity"
            r"|rate.limit(?:ed|_error)|too many requests|timed out|\btimeout\b|mid-response"
            r"|(?:unable to|couldn't|could not|cannot|can't|failed to) (?:connect|reach)"
            r"|connection (?:was )?(?:error|refused|reset|lost|dropped|closed)|network error"
            r"|\be(?:conn[a-z]{5,7}|timedout|notfound|ai_again|netunreach|hostunreach)\b"
            r"|socket hang up|fetch failed|no response from|internal server error|bad gateway"
            r"|service unavailable|(?:response|stream)\b.{0,20}(?:stopped|malformed|incomplete)"
            r"|malformed response|tool call could not be parsed|provide valid structured output"
        ),
    ),
]

_KNOWN_MODEL = re.compile(rf"\b({'|'.join(MODEL_FAMILIES)})\b", re.IGNORECASE)
_NEW_MODEL = re.compile(
    r"\b[Yy]our (?:weekly )?(?:Claude )?([A-Z][a-z]{2,20})(?: [\d.]{1,5})?(?: weekly| usage)? limit"
    r"|^(?:Claude )?([A-Z][a-z]{2,20})(?: [\d.]{1,5}| weekly){1,2} limit"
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
        found = _earliest(line[api_error.end() :])
        kind = with_status(found and found.kind, int(api_error[1] or 0))
        return Wording(kind, api_error.start(), is_api_error=True) if kind else None
    found = _earliest(line)
    if not found or _NOTICE.search(line) or _QUOTE.search(line, 0, found.start):
        return None
    return found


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
    if (new := _NEW_MODEL.search(subject)) and not _NOT_A_MODEL.fullmatch(new[1] or new[2]):
        return (new[1] or new[2]).lower()
    return None


def _earliest(line: str) -> Wording | None:
    found = [
        Wording(kind, match.start()) for kind, family in _FAMILIES if (match := family.search(line))
    ]
    for match in _EXHAUSTION.finditer(line):
        if kind := _exhausted_kind(match["object"] or match["subject"], line):
            found.append(Wording(kind, match.start()))
            break
    earliest = min(found, key=lambda each: each.start, default=None)
    if earliest and earliest.kind == "billing" and _PLAN_RESET.search(line):
        # The credits behind a plan's window are capped, but the window itself will reset.
        return earliest._replace(kind="limit")
    return earliest


def _exhausted_kind(what: str, line: str) -> Kind | None:
    if _SIZE.search(what):
        return "context"
    if what.endswith("spending cap"):
        return "limit"  # The name that CLI 1.0 gave to any plan limit.
    if _MONEY.search(what):
        return "billing"
    if _PLAN.search(what):
        return "transient" if "per minute" in line else "limit"
    if _PACE.search(what):
        return "limit" if " resets " in line and what.startswith("your") else "transient"
    return "limit" if what.startswith("your ") or _RESET.search(line) else None
