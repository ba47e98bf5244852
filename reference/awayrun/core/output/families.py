"""Families of wording: the vocabulary of each kind of failure, not a list of known messages.

Where a line draws on several, the earliest counts, since what follows is advice. Lines are short
and in lower case, and no pattern nests open-ended repeats.
"""

import re

from awayrun.core.claude.outcome import Kind
from awayrun.core.output.quota import MODEL_FAMILIES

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
            r"|(?:uses|requires|draws? from your) (?:usage credits|extra usage)"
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
        ),
    ),
]


def earliest_family(line: str) -> tuple[Kind, int] | None:
    """The kind, and where in the line its words begin."""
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
    return kind, start


def _exhausted_kind(what: str, line: str) -> Kind | None:
    if _SIZE.search(what) and not _PACE.search(what):
        return "context"
    if what.endswith("spending cap"):
        return "limit"  # The name that CLI 1.0 gave to any plan limit.
    if _MONEY.search(what):
        return "billing"
    if what.endswith(("usage", "window", "session")):
        # Too common as words to count without more.
        return "limit" if _WAY_OUT.search(line) or line.startswith("you") else None
    if _PLAN.search(what):
        return "transient" if "per minute" in line else "limit"
    if _PACE.search(what):
        return "limit" if " resets " in line and "your " in line else "transient"
    return "limit" if what.startswith("your ") or _WAY_OUT.search(line) else None
