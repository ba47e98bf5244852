"""Knows the words with which plans number their tasks, and say what is work and what is not."""

import re
from typing import NamedTuple

from awayrun.text.markdown import split_code

MAX_TITLE_CHARS = 400  # Only so much of each end of a title is searched for marks.
TASK_WORDS = "task|subtask|user story|story|ticket|issue|bug|fix|item|step"
PHASE_WORDS = "phase|stage|milestone|sprint|wave|week|day|part|iteration|epic|batch|chunk"
LABEL = re.compile(
    rf"(?:\[P\d?\]|[^\w`])*+(?:(?P<word>(?i:{TASK_WORDS}|{PHASE_WORDS})) #?)?"
    r"(?P<id>(?P<prefix>(?:[A-Z]{1,8}-?){1,2}?)?\d{1,4}(?(prefix)(?:[.-]\d+)*|(?:\.\d+)*)[a-z]?"
    r"|(?(word)[A-Z]|(?!)))(?!\w)(?P<end>[*\]]*[.:)](?!\w)|\*\*|\]| [-–—] |(?=\s|$))"
)
SEQUENCE_PREFIXES = ("", "T", "TASK", "US", "STEP", "M")
# A line such as "**Files**: a.py", with or without a bullet and a box.
FIELD = re.compile(
    r"[\s>]*+(?:(?:[-*+]|\d+[.)])\s++)?(?:\[.?\]\s++)?[^\w`]*+_*+"
    r"(?P<name>[A-Za-z][A-Za-z /-]{1,30}?)"
    r"[*_]* ?[:：](?:[*_]+(?=\s|$))?\s*(?P<value>.*)"
)
STATES = {
    "done": r"done|completed?|finished|implemented|fixed|resolved|shipped|merged|closed"
    r"|pass(?:ed|ing)",
    "pending": r"pending|open|to ?do|not (?:yet )?(?:started|done|implemented)|planned|ready|new"
    r"|in progress|started|wip|doing|active|partial(?:ly \w+)?|incomplete|backlog|fail(?:ed|ing)",
    "blocked": r"blocked|waiting|on hold|parked|paused|(?:in|needs) review",
    "optional": r"optional|nice to haves?|stretch|bonus|if time (?:permits|allows)",
    "future work": r"future|later|some ?day|maybe|ideas?|icebox|wish ?list|parking lot"
    r"|post (?:mvp|launch|release|v\d\S*)",
    "deferred": r"deferred|postponed|skip(?:ped)?",
    "cancelled": r"cancell?ed|won ?t (?:do|fix|have)|abandoned|dropped|rejected|obsolete"
    r"|superseded|out of scope|non goals?|not (?:doing|planned|needed|in scope)"
    r"|what we re not doing",
    "a manual step": r"manual|human(?: only)?|(?:user|human) actions?|post completion",
}
LEFT_OUT = ("optional", "future work", "deferred", "cancelled", "a manual step")
_STATE = "|".join(f"({words})" for words in STATES.values())
_NOUNS = (
    r"work|tasks?|items?|steps?|features?|enhancements?|improvements?|ideas?|goals?|phases?|plans?"
    r"|considerations?|extensions?|extras?|additions?|iterations?|versions?|releases?|roadmap|scope"
    r"|test(?:s|ing)?|verification|validation|checks?|checklist|qa|polish|backlog|required|only"
    r"|for now|for later|follow ups?|optimi[sz]ations?|and|or|v\d+"
)
STATE = re.compile(rf"(?:{_STATE})\b")
# "Future enhancements" is a state, and "Optional arguments" is a subject.
ONLY_STATE = re.compile(
    rf"(?:possible |potential |recently |already )?(?!complete |skip to |blocked by \w* ?\w*\d)"
    rf"(?:{_STATE})(?: (?:{_NOUNS}|{'|'.join(STATES.values())})\b)*+"
    r"(?:(?<=ed|ng|ne) (?:to|until|by|on|in|for|because|\d+)\b.*)?"
)
FINISHED = re.compile(r"(?:recently |already )?(?:done|completed|finished)(?: tasks| work| items)?")
BY_HAND = re.compile(
    r"manual (?:\w+ )?(?:tests?|testing|verification|qa)\b"
    r"|manually (?:test|verify|check|confirm|inspect|review)\b"
)
TAG = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
SHOUTED = re.compile(r"^\W*([A-Z][A-Z' ]{2,20})\b(?![a-z])|[^\w\s`] ?([A-Z][A-Z' ]{2,20})\W*$")
TICK = "[✅✓✔☑]"
TICKED_AS_DONE = re.compile(rf"{TICK}\W{{0,9}}(?:{STATES['done']})\b", re.I)
TICK_AT_AN_END = re.compile(rf"^\W*{TICK}|{TICK}\W*(?:(?:{STATES['done']})\b.*)?$", re.I)
# Boxes under these headings are things to confirm or to know, and not work.
CRITERIA = re.compile(
    r"(?:\w+ )?(?:success|acceptance|exit|completion|done) (?:criteria|metrics)\b.*|acceptance"
    r"|definition of done|done when|criteria|(?:\w+ )?notes?|(?:\w+ )?legend|key|format|references?"
    r"|(?:open )?questions|risks?(?: and)?(?: mitigations?)?|prerequisites|assumptions"
    r"|(?:\w+ ){0,2}(?:review|validation|verification|acceptance|quality|completeness) checklist"
    r"|(?:validation|verification|test|check) commands?|quality gates?|sign off"
)
CLOSING = re.compile(r"(?:\w+ ){0,2}checklist|testing|tests")
OVERVIEW = re.compile(
    r"(?:\w+ )?(?:overview|summary|goals?|objectives?|context|background|purpose|introduction)"
    r"|problem(?: statement)?|description|why"
)
# Lists under these headings are not work unless they have boxes.
PROSE = re.compile(
    rf"{OVERVIEW.pattern}|(?:\w+ ){{0,2}}(?:architecture|decisions|dependencies|strategy|structure"
    r"|stack|principles|constraints|conventions|rules|guidelines|learnings|timeline|order|log"
    r"|history|state|status|analysis|findings|considerations|estimates?|resources|contents)"
    r"|(?:\w+ )?files(?: .*)?|verification(?: .*)?|validation|(?:test|rollback|rollout) plan"
    r"|scope|requirements|conclusion|appendix.*|changelog|usage|how to .*"
)
WORK = re.compile(
    r"(?:\w+ ){0,3}(?:tasks|to ?dos?|steps|plan|backlog|priority|priorities|bugs|fixes|changes"
    r"|items|work|implementation|phases|milestones|roadmap|remaining|next|next up)"
    r"(?: list| breakdown)?|p\d\b.*|priority \w+"
)
PLAN_TITLE = re.compile(r"\b(?:tasks|to ?dos?|plan|backlog|roadmap|next steps)\b")
STILL_TO_DO = re.compile(r"(?:remaining|open|pending|outstanding) (?:tasks|work)|to ?do")
PRIORITIES = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2}
PRIORITIES |= {"low": 3, "lowest": 4}
_RANK = rf"{'|'.join(PRIORITIES)}|p\d"
PRIORITY = re.compile(
    rf"\bpriority\W+({_RANK}|\d+)\b|^\W*({_RANK})[ -]priority\b|^\W*({_RANK})\W*(?:$|[:(]| [-–—])"
    rf"|[(\[]({_RANK})(?:[ -]priority)?[)\]]",
    re.I,
)
PARALLEL = re.compile(
    r"\[P\]|\(P\)|(?i:[(\[](?:can (?:be )?\w+ )?(?:in )?parallel\w*[^()\[\]]*[)\]])"
)


class Label(NamedTuple):
    """The number or id that starts a title, as in "Task 2: ", "1.3 " or "T004 "."""

    word: str = ""
    id: str = ""
    prefix: str = ""
    end: int = 0

    @property
    def is_phase(self) -> bool:
        return self.word in PHASE_WORDS.split("|") or self.prefix == "M"  # "M2" is a milestone.

    @property
    def is_task(self) -> bool:
        return not self.is_phase and bool(self.word or self.prefix)

    @property
    def is_in_sequence(self) -> bool:
        is_a_ticket = (
            self.word in ("issue", "bug", "ticket") or self.prefix not in SEQUENCE_PREFIXES
        )
        return bool(self.id) and not is_a_ticket

    @property
    def name(self) -> str:
        return f"{self.word} {self.id}".strip() if self.is_phase else self.id


def label_of(title: str) -> Label:
    found = LABEL.match(title[:MAX_TITLE_CHARS])
    if not found or re.fullmatch(r"P\d", found["id"]):
        return Label()
    word, name, prefix = found["word"] or "", found["id"], (found["prefix"] or "").rstrip("-")
    is_marked_off = bool(found["end"]) or "." in name
    # Neither "3 retries", "UTF-8 input" nor "Fix 404 page" starts with a label.
    if prefix:
        is_marked_off |= prefix in SEQUENCE_PREFIXES or bool(re.search(r"(?<!\d)0\d", name))
    elif word.lower() != "fix":
        is_marked_off |= bool(word)
    return Label(word.lower(), name.lower(), prefix, found.end()) if is_marked_off else Label()


def words_in(text: str) -> str:
    """Return the text's words in lower case, without punctuation, emphasis or emoji."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def prose_of(text: str) -> str:
    """Return the text with its code blanked out, at the same length."""
    parts = split_code(text)
    parts[1::2] = ["`" * len(span) for span in parts[1::2]]
    return "".join(parts)


def subject_of(title: str) -> str:
    """Return the words of a title, without its label and what it has in brackets."""
    return words_in(TAG.sub(" ", prose_of(title[label_of(title).end :][:MAX_TITLE_CHARS])))


def state_named(text: str) -> str:
    """Return the key in STATES of a status such as "✅ Complete" or "in-progress", or ""."""
    text = re.sub(r"\[[ ~!-]\]", "", re.sub(r"\[[xX]\]", "done ", text))
    words = words_in(text)
    named = "blocked" if words == "review" else _state_of(STATE.match(words))
    return named or ("done" if re.search(TICK, text) else "")


def state_in(title: str, is_group: bool) -> str:
    """Return the key in STATES that a title is marked with, as in "Dark mode (optional)", or ""."""
    if re.fullmatch(r"[\W\d]*~~[^~]+~~(?:\W*| \W.*| [A-Z]{4}.*)", title[:MAX_TITLE_CHARS]):
        return "done" if re.search(TICK, title) else "cancelled"
    text = prose_of(title[label_of(title).end :]).strip("*_ .:")
    if len(text) > 2 * MAX_TITLE_CHARS:
        text = f"{text[:MAX_TITLE_CHARS]} {text[-MAX_TITLE_CHARS:]}"
    marks = [
        re.split(r"[,:;]| [-–—] ", tag[1])[0]
        for tag in TAG.finditer(text)
        # In the middle of a sentence, "(optional)" is about the word before it.
        if not all(words_in(TAG.sub("", side)) for side in (text[: tag.start()], text[tag.end() :]))
    ]
    clauses = re.split(r": |:\*\* | [-–—]+ ", TAG.sub("", text))
    marks += clauses[:1] if is_group or clauses[1:] else []
    marks += clauses[1:][-1:] if is_group or ": " not in text else []
    # A state in capitals needs no punctuation, but "SKIP the cache" is an order.
    marks += ["".join(pair) for pair in SHOUTED.findall(text) if pair[0].strip() != "SKIP"]
    states = [_state_of(ONLY_STATE.fullmatch(words_in(mark))) for mark in marks]
    if BY_HAND.match(words_in(TAG.sub("", text))):
        states.append("a manual step")
    if TICK_AT_AN_END.search(text) or re.match(rf"\W*{TICK}", title[:MAX_TITLE_CHARS]):
        states.append("done")
    return next(filter(None, states), "")


def gist_of(title: str) -> str:
    """Return the words that stay when a task is renumbered, or its title is marked as done."""
    text = re.sub(r"(?:[(\[]| [-–—] )(?i:done|completed?)\W*$", "", title[label_of(title).end :])
    return words_in(text) or words_in(title) or title


def priority_in(text: str) -> float | None:
    found = PRIORITY.search(prose_of(text[:MAX_TITLE_CHARS]))
    if not found:
        return None
    rank = "".join(filter(None, found.groups())).lower()
    return PRIORITIES[rank] if rank in PRIORITIES else float(rank.lstrip("p"))


def _state_of(found: re.Match[str] | None) -> str:
    return list(STATES)[found.lastindex - 1] if found and found.lastindex else ""
