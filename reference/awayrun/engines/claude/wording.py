"""Recognises a failure from its words, for runs whose events do not say what went wrong.

Each kind of failure has a family of wording, which is a vocabulary and not a list of known
messages. Where a line matches several, the earliest counts, since what follows is advice. The
patterns see short lines in lower case, and none nests open-ended repeats.

`read_line` reads one line, and `read_output` finds the CLI's own message among many.
"""

import re
from datetime import tzinfo
from typing import NamedTuple

from awayrun.engines.claude.events import MODEL_FAMILIES
from awayrun.engines.output import short_line
from awayrun.outcomes import UNNAMED_MODEL, Kind, Outcome

_NOUN = (
    r"(?:limits?|quota|cap|allowance|budget"
    r"|(?:usage|window|session)(?! (?:\w{1,9} )?(?:limit|quota|cap|allow)))"
)
_WORD = r"[\w$'-]{1,24}(?:\.\d{1,2})?"
_SPENT = r"(?:reached|exceeded|exhausted|hit|used up|maxed out)"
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
_WAY_OUT = re.compile(r"\breset|\|\d{10}|(?:another|switch) model")
_PLAN_RESET = re.compile(r"(?:hour|session|weekly) limit (?:will )?reset")
# A cloud provider calls its rate limit a quota.
_SHORT_QUOTA = re.compile(
    r"per[ _-](?:min|sec|\d{1,3} ?s)|\b[io]?[rt]pm\b|online_prediction(?!\w{0,80}per_day)"
)
_REFRESH_RACE = re.compile(
    r"\b(?:another|other)\b.{0,40}\brefreshing\b|mid-refresh|refresh (?:lock|(?:\w+ )?in progress)"
)
_TOO_OLD = re.compile(
    r"^.{0,100}?\b(?:claude code|cli|client)\b.{0,60}?(?:too old|out of date|outdated"
    r"|needs (?:an update|updating|to be updated)|no longer supported|\d or (?:newer|later|higher)"
    r"|(?:does not|doesn't) support (?:this|that|the)\b.{0,30}\bmodel)"
    r"|\b(?:requires|needs) (?:a )?(?:newer|later|more recent) (?:version|release|claude code)"
    r"|\b(?:update|upgrade) (?:your )?claude code to (?:use|continue)|version.too.old"
    r"|thinking\.type\.enabled\W{0,3} is not supported"
)
UPDATE = "claude update"
# The API finds fault with the conversation, which every later request of the session repeats.
_SPOILT = re.compile(
    r"\bmessages(?:\.\d|\[\d|: )|thinking\W{0,2} blocks?|tool.(?:use|result|call)"
    r"|content blocks?|conversation history|/rewind|could not process (?:image|pdf)|surrogate"
)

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
    ("usage_error", _TOO_OLD),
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
            r"|(?:failed to|unable to|could not|couldn't) (?:authenticate|refresh (?:\w{1,4} )?"
            r"(?:oauth|login|token))|(?:resolve|no|no \w{1,9}) (?:authentication|login) method"
            r"|(?:error|fail)\w{0,3}\b.{0,30}key.?helper|key.?helper\b.{0,30}"
            r"(?:fail|error|exit|timed out|did not|returned (?:no|an? (?:empty|invalid)))"
            r"|\b(?:accept|agree to|updated)\b.{0,30}\bterms\b"
            r"|\b(?:consumer|commercial|our) terms"
            r"|terms (?:of (?:service|use)|and conditions)\b.{0,60}\b(?:accept|changed|updated)"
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
            r"|(?:uses|requires|needs|runs on|draws? from your) (?:usage credits|extra usage)"
            r"|billing.(?:error|issue)|out of (?:\w{1,8} )?(?:credits|usage)(?!.*reset)(?=.*\badd )"
            r"|usage (?:allocation )?(?:has been|is) disabled|limit is set to \$0"
            r"|doesn't include (?:\w{1,8} )?usage"
        ),
    ),
    (
        "limit",
        re.compile(
            r"\bout of (?:\w{1,12} )?(?:usage|messages|quota|credits)|spending cap reached"
            r"|too many (?:tokens|requests) per day|usage.limit.(?:reached|exceeded)"
            r"|\bno (?:usage|quota|messages) (?:left|remaining)|[·∙•] resets "
        ),
    ),
    (
        "transient",
        re.compile(
            r"temporarily (?:limit|unavail)|temporary (?:capacity|error|failure|issue)"
            r"|limit unavailable|overloaded|high (?:load|demand)|at capacity|try again shortly"
            r"|(?:request|idle|gateway|connection) timeout|certificate|^\W*terminated$"
            r"|rate.limit(?:ed|_error)|too many requests|timed out|mid-response"
            r"|(?:unable to|couldn't|could not|cannot|can't|failed to) (?:connect|reach)"
            r"|connection (?:was )?(?:error|refused|reset|lost|dropped|closed)|network error"
            r"|\be(?:conn[a-z]{5,7}|timedout|notfound|ai_again|netunreach|hostunreach)\b"
            r"|socket hang up|fetch failed|no response from|internal server error|bad gateway"
            r"|service unavailable|(?:response|stream)\b.{0,20}(?:stopped|malformed|incomplete)"
            r"|malformed response|tool call could not be parsed|provide valid structured output"
            r"|throttlingexception|too many tokens(?! per day)"
        ),
    ),
    ("transient", _REFRESH_RACE),
]
MAX_READ_CHARS = 1000
# This leaves room for a prefix such as "Error: Claude AI" before the words that matter.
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
_KEEP_USING = re.compile(r"(?i:keep|continue) using (?:Claude )?(?!Claude)([A-Z][a-z]{2,20})")
_OUT_OF_CREDITS = re.compile(r"(?i)\bout of (?:\w{1,12} )?credits")
_OTHER_MODEL = re.compile(r"(?i)(?:another|different|switch) model")
# An organisation caps what one member spends, and the plan's own windows have names.
_MEMBER_CAP = re.compile(
    r"(?i)\b(?:individual|member|seat|per.user|admin(?:istrator)?|(?<!\.)org(?:ani[sz]ation)?)s?\b"
)
_PLAN_WINDOW = re.compile(r"(?i)reset|\|\d{10}|hour|session|week|daily|\bday\b")
# A message may go on for a few lines, as with a reset on a line of its own.
MAX_MESSAGE_LINES = 3
# The CLI's messages begin with their subject: "You've hit", "Claude AI usage limit".
MAX_LEAD_CHARS = 12
_CONTINUATION = re.compile(r"\r?\n(?= {0,8}(?:[·∙•]|\(\w{1,16}[/)]))")
# An answer may begin like a limit: "Usage limit reached banner is fixed".
_WHOLE_LIMIT = re.compile(r"(?i)^you|\breset|\|\d|(?:reached|exceeded|exhausted)(?:$| ?[^\w ])")
_NOISE = re.compile(r"\W*$|at .*(?:\)|\d)$|(?:Node\.js|Bun) v\d|\d+ \|")


def earliest_family(line: str) -> tuple[Kind, int] | None:
    """Return the kind of failure that the line mentions first, and where its words begin."""
    found = [(kind, match.start()) for kind, family in _FAMILIES if (match := family.search(line))]
    for match in _EXHAUSTION.finditer(line):
        if exhausted := _exhausted_kind(match["object"] or match["subject"], line):
            found.append((exhausted, match.start()))
            break
    if not found:
        return None
    kind, start = min(found, key=lambda each: each[1])
    if kind == "billing" and _PLAN_RESET.search(line):
        # The credits behind a plan's window are capped, but the window itself will reset.
        return "limit", start
    if kind in ("limit", "context") and _SHORT_QUOTA.search(line):
        return "transient", start
    return ("transient" if kind == "auth" and is_refresh_race(line) else kind), start


def is_refresh_race(text: str) -> bool:
    """Return whether a login failed only because another process was refreshing it."""
    return bool(_REFRESH_RACE.search(plain(text).lower()))


def is_too_old(reason: str) -> bool:
    return bool(_TOO_OLD.search(plain(reason).lower()))


def spoils_session(line: str) -> bool:
    """Return whether the line is an error with which the API refuses the conversation itself."""
    line = plain(line).lower()
    error = _API_ERROR.search(line)
    return bool(error and error[1] in (None, "400") and _SPOILT.search(line, error.end()))


def _exhausted_kind(what: str, line: str) -> Kind | None:
    if _SIZE.search(what) and not _PACE.search(what):
        return "context"
    if what.endswith("spending cap"):
        return "limit"  # CLI 1.0 gave this name to any plan limit.
    if _MONEY.search(what):
        return "billing"
    if what.endswith(("usage", "window", "session")):
        # These words are too common to count without another sign of a limit.
        return "limit" if _WAY_OUT.search(line) or line.startswith("you") else None
    if _PLAN.search(what):
        return "limit"
    if _PACE.search(what):
        return "limit" if " resets " in line and "your " in line else "transient"
    return "limit" if what.startswith("your ") or _WAY_OUT.search(line) else None


class Wording(NamedTuple):
    kind: Kind
    start: int  # Where in the line the matching words begin.
    is_api_error: bool = False

    @property
    def is_opening(self) -> bool:
        return self.is_api_error or self.start <= MAX_OPENING_CHARS


def plain(line: str) -> str:
    """Return the line without colour, and with typographic characters as they would be typed."""
    line = line[:MAX_READ_CHARS]
    return (_ESCAPES.sub("", line) if "\x1b" in line else line).translate(_PLAIN).strip()


def read_line(line: str) -> Wording | None:
    """Return the failure that a `plain` line reports. Words that it only quotes do not count."""
    line = line.lower()
    if _FULL_DISK.search(line):
        return None
    api_error = _API_ERROR.search(line)
    if api_error and not _QUOTE.search(line, 0, api_error.start()):
        found = earliest_family(line[api_error.end() :])
        kind = with_status(found[0] if found else None, int(api_error[1] or 0))
        kind = kind or ("error" if spoils_session(line) else None)
        return Wording(kind, api_error.start(), is_api_error=True) if kind else None
    found = earliest_family(line)
    if not found or _NOTICE.search(line) or _QUOTE.search(line, 0, found[1]):
        return None
    return Wording(*found)


def announces_limit(line: str) -> bool:
    found = read_line(plain(line))
    return found is not None and found.kind == "limit" and found.is_opening


def with_status(kind: Kind | None, status: int) -> Kind | None:
    """Return the kind, given the HTTP status. Only 401 and 5xx overrule the words."""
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
    """Return the model family that the line is about, not one that it advises switching to."""
    if kept := _KEEP_USING.search(line):
        return None if _NOT_A_MODEL.fullmatch(kept[1]) else kept[1].lower()
    subject = _ADVICE.split(line, maxsplit=1)[0]
    if known := _KNOWN_MODEL.search(subject):
        return known[1].lower()
    new = _NEW_MODEL.search(line)
    if not new or new.end() > len(subject) or _NOT_A_MODEL.fullmatch(new[1] or new[2]):
        return None
    return (new[1] or new[2]).lower()


def read_error(text: str, status: int, now: float, zone: tzinfo) -> Outcome | None:
    """Judge text that is known to be an error message. `status` is the HTTP status, or 0."""
    worded = read_output(text, now, zone, has_failed=True)
    kind = with_status(worded.kind if worded else None, status)
    if kind is None or (worded and worded.kind == kind):
        return worded
    return Outcome(kind, short_line(text) or f"HTTP {status}")


def read_output(text: str, now: float, zone: tzinfo, *, has_failed: bool) -> Outcome | None:
    """Judge a run's text. Unless it `has_failed`, a line that could be an answer is ignored."""
    lines = _lines(text)
    best: tuple[int, int, Wording] | None = None
    readings = {line: read_line(line) for line in set(lines)}
    for index, line in enumerate(lines):
        if found := readings[line]:
            if has_failed:
                rank = _rank_in_failure(found, len(lines))
            else:
                rank = _rank_in_answer(found, index, lines)
            # The last of equals wins, unless it only goes on from the line before.
            if rank and (best is None or rank > best[0] or _supersedes(rank, index, found, best)):
                best = (rank, index, found)
    if best is None:
        return None
    _, index, found = best
    return _outcome(found, lines[index : index + MAX_MESSAGE_LINES], now, zone)


def last_meaningful_line(text: str) -> str:
    """Return the last line before the stack trace and version line that follow a crash."""
    return short_line(next((line for line in reversed(_lines(text)) if not _NOISE.match(line)), ""))


def _lines(text: str) -> list[str]:
    lines = _CONTINUATION.sub(" ", text).split("\n")
    return [cleaned for line in lines if line and (cleaned := plain(line))]


def _rank_in_failure(found: Wording, line_count: int) -> int:
    if found.is_api_error or (found.is_opening and found.kind in ("limit", "billing")):
        return 3
    if found.start <= MAX_LEAD_CHARS:
        return 2
    return 1 if line_count <= MAX_MESSAGE_LINES else 0


def _rank_in_answer(found: Wording, index: int, lines: list[str]) -> int:
    is_alone = index == 0 and len(lines) <= MAX_MESSAGE_LINES
    if found.is_api_error:
        return int(is_alone or (found.start == 0 and index == len(lines) - 1))
    if found.kind == "limit":
        is_alone = index == 0 and bool(_WHOLE_LIMIT.search(lines[0]))
    return int(is_alone and found.start <= MAX_LEAD_CHARS)


def _supersedes(rank: int, index: int, found: Wording, best: tuple[int, int, Wording]) -> bool:
    best_rank, best_index, _ = best
    is_same_message = index - best_index < MAX_MESSAGE_LINES and found.kind != "limit"
    return rank == best_rank and (found.is_api_error or not is_same_message)


def _outcome(found: Wording, lines: list[str], now: float, zone: tzinfo) -> Outcome:
    kind, reason = found.kind, short_line(lines[0])
    if kind == "usage_error" and is_too_old(reason) and UPDATE not in reason:
        return Outcome(kind, f"{reason} · To mend it, run: {UPDATE}")
    if kind not in ("limit", "billing", "transient"):
        return Outcome(kind, reason)
    model = named_model(lines[0])
    message = " · ".join(lines)
    if kind == "limit" and not _PLAN_WINDOW.search(message):
        is_capped = not model and _MEMBER_CAP.search(message)
        if is_capped or _OUT_OF_CREDITS.search(reason):
            kind = "billing"
    if kind == "billing" and not model and _OTHER_MODEL.search(lines[0]):
        model = UNNAMED_MODEL
    if kind == "transient" or (kind == "billing" and "reset" not in message):
        return Outcome(kind, reason, model)

    from awayrun.engines.claude.resets import read_reset

    if kind == "billing":
        return Outcome(kind, reason, model, read_reset(message, now, zone, days_start_utc=True))
    return Outcome(kind, reason, model or "all", read_reset(message, now, zone))
