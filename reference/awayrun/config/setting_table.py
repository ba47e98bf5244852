"""The table of settings, with each one's key, its parser and one line of help."""

import math
import posixpath
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import NamedTuple, get_args

from awayrun.config.settings import ENGINE_NAMES, Permissions
from awayrun.text.times import parse_moment

MAX_LANES = 64
EFFORTS = ("low", "medium", "high", "xhigh", "max")
NEAR_MISS_RATIO = 0.82
MAX_PORT = 65535
MAX_MINUTES = 366 * 24 * 60
SWITCH_WORDS = {"1": True, "true": True, "yes": True, "on": True}
SWITCH_WORDS |= {"0": False, "false": False, "no": False, "off": False}
# A name, or a wildcard in front of at least two labels, and then perhaps a port.
HOST = r"(?:\*\.(?=.*\.))?[a-z0-9_][a-z0-9_-]*(?:\.[a-z0-9_][a-z0-9_-]*)*(?::(?P<port>[0-9]+))?"


class Context(NamedTuple):
    """What a parser needs to expand `~` and to read a relative time."""

    environ: Mapping[str, str]
    now: float
    zone: tzinfo


# A parser raises ValueError with the rest of a sentence that starts with the key.
Parser = Callable[[str, Context], object]


class Setting(NamedTuple):
    key: str
    parse: Parser
    help: str


def _number(wanted: str, holds: Callable[[float], bool], kind: type = float) -> Parser:
    def parse(text: str, _: Context) -> object:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (math.isfinite(number) and holds(number) and kind(number) == number):
            raise ValueError(f"must be {wanted}, not {text!r}")
        return kind(number)

    return parse


def _choice(words: Mapping[str, object]) -> Parser:
    def parse(text: str, _: Context) -> object:
        if text.lower() not in words:
            raise ValueError(f"must be one of {', '.join(words)}, not {text!r}")
        return words[text.lower()]

    return parse


def _auto_or(parse: Parser, auto: object) -> Parser:
    return lambda text, context: auto if text.lower() == "auto" else parse(text, context)


def _name(text: str, _: Context) -> str:
    if not re.fullmatch(r"\w[^\s,;]*", text):
        raise ValueError(f"must be one name, without spaces or commas, not {text!r}")
    return text


def _names(text: str, context: Context) -> tuple[str, ...]:
    return tuple(_name(word, context) for word in re.findall(r"[^\s,;]+", text))


def _engines(text: str, context: Context) -> tuple[object, ...]:
    parse = _choice({name: name for name in ENGINE_NAMES})
    return tuple(dict.fromkeys(parse(w, context) for w in re.findall(r"[^\s,;]+", text) or [text]))


def _text(text: str, _: Context) -> str:
    return text


def expand_home(path: str, environ: Mapping[str, str]) -> str:
    if path != "~" and not path.startswith(("~/", "~\\")):
        return path
    home = environ.get("HOME") or environ.get("USERPROFILE")
    if not home:
        raise ValueError("starts with ~, but HOME is not set; write the whole path")
    return home + path[1:]


def _path(text: str, context: Context) -> str:
    path = expand_home(text, context.environ)
    if sys.platform == "win32":
        # Git Bash says /c/x for C:/x.
        return re.sub(r"^/([A-Za-z])/", lambda m: f"{m[1].upper()}:/", path.replace("\\", "/"))
    return path


def is_absolute(path: str) -> bool:
    return path.startswith("/") or (sys.platform == "win32" and path[1:3] == ":/")


def _folder(text: str, context: Context) -> str:
    path = _path(text, context)
    if not is_absolute(path):
        raise ValueError(f"must be an absolute path, not {text!r}")
    return path.rstrip("/") or "/"


def _folders(text: str, context: Context) -> tuple[str, ...]:
    # A colon or a comma also separates paths, but only if another path clearly starts after it.
    parts = re.split(r"[;\n]|(?:(?<!^[A-Za-z])(?<![;\s][A-Za-z]):|,)\s?(?=[/~])", text)
    return tuple(_folder(part.strip(), context) for part in parts if part.strip())


def _ports(text: str, context: Context) -> tuple[object, ...]:
    return tuple(dict.fromkeys(_port(word, context) for word in re.findall(r"[^\s,;]+", text)))


def _hosts(text: str, _: Context) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_host, re.findall(r"[^\s,;]+", text))))


def _host(word: str) -> str:
    """Return the host, with its port if it has one. The other parts of a URL are dropped."""
    address = re.split(r"[/?#]", word.lower().split("://", 1)[-1])[0]
    host = re.sub(r"\.(?=:|$)", "", address.rpartition("@")[2])
    found = re.fullmatch(HOST, host)
    if not found and host.startswith("*"):
        raise ValueError(
            f"would open too much with {host!r}; name each host, or a domain such as *.example.com"
        )
    is_a_range = bool(re.fullmatch(r"[0-9.]+(/[0-9]+)", word))
    if not found or is_a_range or not 1 <= int(found["port"] or 1) <= MAX_PORT:
        # A URL may hold a password, so it is not repeated.
        shown = "that URL" if "@" in word else repr(word)
        raise ValueError(
            "takes hosts such as example.com, example.com:8443 or *.example.com, or the word"
            f" registries, not {shown}"
        )
    if host.isdigit():
        raise ValueError(f"takes hosts, and {host} looks like a port; use ALLOW_PORT for that")
    return host


def split_paths(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;\n]", text) if part.strip()]


def tidy_path(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/"))


def stays_inside(path: str) -> bool:
    """Tell whether the path is relative to a repository's top, and stays in it and out of .git."""
    escapes = re.match(r"[/~]|[A-Za-z]:|(\.\.|\.git)(/|$)", tidy_path(path), re.I)
    return bool(path.strip()) and not re.search(r"[\0-\x1f]", path) and not escapes


def _inner_paths(text: str, _: Context) -> tuple[str, ...]:
    for path in split_paths(text):
        if not stays_inside(path) or tidy_path(path) == ".":
            raise ValueError(f"takes files or folders inside the repository, not {path!r}")
    return tuple(dict.fromkeys(map(tidy_path, split_paths(text))))


def _globs(text: str, _: Context) -> tuple[str, ...]:
    for path in split_paths(text):
        if not stays_inside(path):
            raise ValueError(f"takes paths or globs from the repository's top, not {path!r}")
    return tuple(dict.fromkeys(map(tidy_path, split_paths(text))))


def _variable_names(text: str, _: Context) -> tuple[str, ...]:
    names = re.findall(r"[^\s,;]+", text)
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in names):
        # The text may be NAME=secret, so it is not repeated.
        raise ValueError("takes the names of variables, such as NPM_TOKEN, with no value and no *")
    return tuple(dict.fromkeys(names))


def _texts(text: str, _: Context) -> tuple[str, ...]:
    return tuple(dict.fromkeys(split_paths(text)))


def _branch(text: str, _: Context) -> str:
    if re.search(r"^[-/]|[\0- ~^:?*\[\\]|\.\.|@\{", text):
        raise ValueError(f"must be the name of a branch, not {text!r}")
    return text.removeprefix("refs/heads/")


def _moment(text: str, context: Context) -> float:
    try:
        return parse_moment(text, context.now, context.zone)
    except ValueError as error:
        raise ValueError(f"is wrong: {error}") from None


def _moment_as_typed(text: str, context: Context) -> str:
    _moment(text, context)
    return text


_count = _number("a whole number, 1 or more", lambda n: n >= 1, int)
_lanes = _number(
    f"auto or a whole number from 1 to {MAX_LANES}", lambda n: 1 <= n <= MAX_LANES, int
)
_port = _number("a port from 1 to 65535, such as 5432", lambda n: 1 <= n <= MAX_PORT, int)
_dollars = _number("a number of dollars above 0, such as 25 or 2.50", lambda n: n > 0)
_cap = _number("a number of dollars, such as 40, or auto, or 0 for no cap", lambda _: True)
_minutes = _number("a number of minutes above 0, such as 90", lambda n: 0 < n <= MAX_MINUTES)
_reserve = _number("a number of minutes, 0 or more", lambda n: 0 <= n <= MAX_MINUTES)
_gigabytes = _number("a number of gigabytes above 0, such as 20", lambda n: n > 0)
_percent = _number("a number from 0 to 100", lambda n: 0 <= n <= 100)
_switch = _choice(SWITCH_WORDS)
_billing = _choice({word: word for word in ("subscription", "api")})
_permissions = _choice({word: word for word in get_args(Permissions)})

SETTINGS = (
    Setting("WORKTREE", _folder, "The night's worktree"),
    Setting("RUN_DIR", _folder, "The run folder, which holds queue.md"),
    Setting("SCRATCH", _folder, "The folder for logs, lanes and the journal"),
    Setting("STOP_AT", _moment, "The hard stop: 07:00, 8h, or a date and time"),
    Setting("MAX_TURNS", _count, "Turns for one attempt at a row"),
    Setting("BUDGET_USD", _dollars, "Dollars for one attempt at a row"),
    Setting("RESERVE_MIN", _reserve, "Minutes before the hard stop that are kept for closing out"),
    Setting(
        "WINDOW_CAP_USD",
        _auto_or(_cap, None),
        "Dollars in any 5 hours, for all nights together; 0 for no cap; auto for $40 in the window"
        " that you wake up to",
    ),
    Setting("LEASE_MIN", _minutes, "Minutes that one launch may take"),
    Setting("CLAUDE", _path, "The claude executable, without arguments"),
    Setting("MAX_ATTEMPTS", _count, "Attempts at one row"),
    Setting("NO_PROGRESS_MAX", _count, "Rows in succession with no change that end the night"),
    Setting("FAIL_MAX", _count, "Failed launches in succession that end the night"),
    Setting("PROMPT_TEMPLATE", _path, "A file to use as the prompt"),
    Setting("AWAY_NO_SLEEP", _switch, "1 for a dry run that skips every wait"),
    Setting("LANES", _auto_or(_lanes, 0), "Rows worked side by side; auto for up to 4 as needed"),
    Setting("IDLE_MIN", _minutes, "Minutes of silence that end a launch"),
    Setting("CHECK_MIN", _minutes, "Minutes that a check may take"),
    Setting("NIGHT_CAP_USD", _dollars, "Dollars for the whole night; required with BILLING=api"),
    Setting("BILLING", _billing, "Who pays: subscription or api"),
    Setting("ALLOW_OVERAGE", _switch, "1 to go on working on paid extra usage"),
    Setting("WEEKLY_RESERVE_PCT", _percent, "Percent of the weekly quota to leave unspent"),
    Setting("FRESH_AT", _moment_as_typed, "When you want a fresh 5-hour window, such as 09:00"),
    Setting("PERMISSIONS", _permissions, "What the agent may do: sandbox, allowlist or bypass"),
    Setting("WRITABLE", _folders, "More paths that the sandbox may write to"),
    Setting("READABLE", _folders, "More paths that the sandbox may read"),
    Setting("PASS_ENV", _variable_names, "Secret variables that the sandbox may see"),
    Setting("ALLOW_HOOK", _texts, "Run Claude Code's hooks whose command holds this text"),
    Setting("ALLOW_MCP", _texts, "MCP servers that the agent may use, by name"),
    Setting("ALLOW_PORT", _ports, "Ports of local services that the sandbox may reach"),
    Setting("ALLOW_HOST", _hosts, "Hosts that the sandbox may reach, or the word registries"),
    Setting(
        "ALLOW_PATH",
        _globs,
        "A path that may land although it looks like a secret, is very large, or is in a"
        " dependency folder",
    ),
    Setting("LANE_MAX_GB", _gigabytes, "How much an agent or a check may add to its lane"),
    Setting("SUITE", _text, "A command that must stay green for a row to land; empty for none"),
    Setting("BOOTSTRAP", _text, "A command that sets up each new lane; empty for none"),
    Setting("COPY", _inner_paths, "Ignored files or folders to copy into each lane"),
    Setting("BASE", _branch, "The branch that the night starts from and merges into"),
    Setting("NIGHT_SHARE_PCT", _percent, "Percent of the week that a night may take; 0 for all"),
    Setting("MODEL", _name, "The model for every row that names none"),
    Setting("MODELS", _names, "Models to try in turn on a row that fails, such as sonnet,opus"),
    Setting("EFFORT", _choice({e: e for e in EFFORTS}), f"How hard to think: {', '.join(EFFORTS)}"),
    Setting("SUBAGENTS", _switch, "1 to let agents start subagents"),
    Setting("ENGINES", _engines, "Who works the rows, in order of preference: claude, codex"),
    Setting("CODEX", _path, "The codex executable, without arguments"),
)
KEYS = tuple(setting.key for setting in SETTINGS)
LIST_KEYS = (
    *("WRITABLE", "READABLE", "PASS_ENV", "ALLOW_HOOK", "ALLOW_MCP", "ALLOW_PORT", "ALLOW_HOST"),
    *("ALLOW_PATH", "COPY"),
)
LIST_SEPARATOR = ";"
ORDER_KEYS = ("MODELS", "ENGINES")  # Each holds names in order of preference.
PROGRAM_KEYS = tuple(name.upper() for name in ENGINE_NAMES)
# For these, an empty value means "none". For any other key it is the same as no value.
EMPTIABLE_KEYS = (*LIST_KEYS, "SUITE", "BOOTSTRAP")
# The keys that are left out are common names, which may be exported for another purpose.
COMMON_NAMES = (*LIST_KEYS, "BASE", "MODEL", "MODELS", "EFFORT", "SUBAGENTS", "ENGINES")
ENVIRONMENT_KEYS = tuple(k for k in KEYS if k == "WRITABLE" or k not in COMMON_NAMES)
PLACE_KEYS = ("WORKTREE", "RUN_DIR", "SCRATCH")
# These describe a single night, so they have no option and cannot be saved as defaults.
ONE_NIGHT_KEYS = (*PLACE_KEYS, "AWAY_NO_SLEEP")
# Arming always writes these, so that the operator finds them there to edit.
USUAL_KEYS = ("MAX_TURNS", "BUDGET_USD", "RESERVE_MIN", "WINDOW_CAP_USD", "LEASE_MIN")


def near_miss(key: str, known: Sequence[str] = KEYS, cut_short: bool = True) -> str:
    """Return the known key that `key` misspells, or with `cut_short` abbreviates, if any."""
    from difflib import get_close_matches

    typed = key.upper()
    close = [k for k in known if sorted(k) == sorted(typed)]
    close += [k for k in known if cut_short and k.startswith(f"{typed}_")]
    close += get_close_matches(typed, known, 1, NEAR_MISS_RATIO)
    return close[0] if close else ""
