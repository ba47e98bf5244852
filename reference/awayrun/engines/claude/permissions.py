"""What a run of claude may do: its allowlist, its shell script, and the user's own deny rules.

Under the sandbox, claude runs a script of ours before each Bash command. It gives the command the
lane's variables, and its way to the allowed ports and hosts.
"""

import json
import os
import posixpath
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from awayrun.config.reach import JVM_VARIABLES, Reach, proxy_variables
from awayrun.errors import OperatorError
from awayrun.ports import Files
from awayrun.text.characters import decode

GIT_VERBS = ("status", "diff", "log", "show")
READ_ONLY_GIT = tuple(f"Bash(git {verb} *)" for verb in GIT_VERBS)
ALLOWLIST_ADVICE = (
    f"\nIn the shell you may run only read-only git ({', '.join(GIT_VERBS)}), simple file commands"
    " such as ls, grep and mkdir, and any command that is given below. Others are denied, so do not"
    " try variations.\n"
)

_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|'"\\])+""")
_REDIRECTIONS = re.compile(r"(?:\s[\d&]?[<>]+&?\s?[\w./-]+)+\s*$")


def allowlist_settings(commands: Iterable[str]) -> dict[str, Any]:
    """Return settings that allow the commands and read-only git."""
    # Not by --allowedTools, which would cut a rule in two at a parenthesis.
    rules = [*READ_ONLY_GIT, *(rule for line in commands for rule in _rules(line))]
    if sys.platform == "win32":  # Without Git Bash the CLI has only its PowerShell tool.
        rules += [rule.replace("Bash(", "PowerShell(", 1) for rule in rules]
    return {"permissions": {"allow": rules}}


def needs_script(command: str) -> bool:
    """Return whether no rule can allow just this line, since it has a group or a `*`."""
    return bool(re.search(r"[*({]", command))


def _rules(line: str) -> list[str]:
    """Return the rules for a line. The CLI asks about each command, without its redirections."""
    parts = [_REDIRECTIONS.sub("", part).strip() for part in _COMMAND.findall(line)]
    exact = (each for each in dict.fromkeys([line, *parts]) if each and "*" not in each)
    return ["Bash(" + re.sub(r"([\\()])", r"\\\1", each) + ")" for each in exact]


SCRIPT_VARIABLE = "CLAUDE_ENV_FILE"
SANDBOX_VARIABLE = "SANDBOX_RUNTIME"  # The CLI sets it inside its sandbox.
JVM_PROXY_PORT = 31280

# Every command is allowed, so one that a managed `excludedCommands` names would run unconfined.
_ONLY_IN_THE_SANDBOX = f"""\
if [ -z "${{{SANDBOX_VARIABLE}-}}" ]; then
  echo "awayrun: this command would run outside the sandbox, so it was not run" >&2
  exit 126
fi"""
# The CLI's proxy has the address http://USER:PASSWORD@HOST:PORT, which is new for each command.
_READ_THE_PROXY = """\
_away_port=${HTTP_PROXY##*:} _away_login=${HTTP_PROXY#*//}
case $_away_login in *@*) _away_login=${_away_login%@*} ;; *) _away_login=: ;; esac"""
# Each command has a network of its own, and these processes end with it. The subshell hides them
# from the command's `wait` and `$!`, and ends when socat listens or has failed.
_LISTEN = """\
(
  {target}
  from=fork,reuseaddr,nodelay,backlog=1024
  {{ {socat} -t 3600 TCP6-LISTEN:{port},ipv6only=0,$from "$to" ||
    {socat} -t 3600 TCP4-LISTEN:{port},$from "$to"; }} &
  until command grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6; do
    kill -0 $! || break
  done
) </dev/null >/dev/null 2>&1"""
_TO_PORT = (
    "to=PROXY:127.0.0.1:localhost:{port},proxyport=$_away_port,proxyauth=$_away_login,nodelay"
)
# Maven takes no proxy password from its options, so this adds the password to each request.
_TO_PROXY = r"""export login="$(printf %s "$_away_login" | base64 | tr -d '\n')" _away_port
  export add='read -r line; printf "%s\nProxy-Authorization: Basic %s\r\n" "$line" "$login"; cat'
  export socat={socat} relay='eval "$add" | "$socat" STDIO,shut-down TCP:127.0.0.1:$_away_port'
  to='SYSTEM:eval $relay,nofork'"""
_LOADS_CODE = re.compile(r"\w*PATH|(?:LD_|DYLD_|PYTHON)\w*|NODE_OPTIONS|BASH_ENV|HOME")


def sandbox_lines(reach: Reach, socat: str | None) -> list[str]:
    """Return the lines that lead a command to the allowed ports and hosts.

    `socat` is None where the sandbox shares this machine's loopback.
    """
    lines = [_ONLY_IN_THE_SANDBOX]
    if reach.ports or reach.hosts:
        lines.append(_READ_THE_PROXY)
    proxy = proxy_variables("${_away_port}", "${_away_login%%:*}", "${_away_login#*:}")
    if socat:
        socat = shlex.quote(socat)
        targets = {port: _TO_PORT.format(port=port) for port in reach.local_ports}
        if reach.hosts:
            targets.setdefault(JVM_PROXY_PORT, _TO_PROXY.format(socat=socat))
            proxy |= {name: proxy_variables(str(JVM_PROXY_PORT))[name] for name in JVM_VARIABLES}
        lines += (_LISTEN.format(port=n, target=to, socat=socat) for n, to in targets.items())
    for name, value in proxy.items() if reach.hosts else ():
        earlier = f"${{{name}-}} " if name in JVM_VARIABLES else ""
        lines.append(f'export {name}="{earlier}{value}"')
    return lines


def link_lines(links: Mapping[str, str]) -> list[str]:
    """Return the lines that make hidden links again. The CLI's sandbox shows only their targets."""
    quoted = [map(shlex.quote, (posixpath.dirname(path), links[path], path)) for path in links]
    return [
        f"[ -e {path} ] || {{ mkdir -p {folder} && ln -s {target} {path}; }} 2>/dev/null || :"
        for folder, target, path in quoted
    ]


def variable_lines(variables: Mapping[str, str | None]) -> list[str]:
    """Return the lines that set the variables, and remove those whose value is None."""
    return [
        f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
        for name, value in variables.items()
        if re.fullmatch(r"[A-Za-z_][A-Za-z\d_]*", name)
    ]


def safe_for_claude(variables: Mapping[str, str | None], caches: str) -> dict[str, str | None]:
    """Return those of a lane's variables that claude itself may have.

    It runs outside the sandbox, and must not find a `bwrap` or a `git` that the agent has written.
    Nor may it, or a server that it starts with `npx`, use the `caches` that the agent can write.
    """
    return {
        name: value
        for name, value in variables.items()
        if value is None or not (_LOADS_CODE.fullmatch(name) or caches in value)
    }


LOCAL_SETTINGS = ".claude/settings.local.json"

_RULE = re.compile(r"(?P<tool>[^\s()]+)(?:\((?P<about>.*)\))?", re.DOTALL)
_FILE_TOOLS = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep")


def parse_rules(data: bytes, path: str) -> tuple[str, ...]:
    """Return the file's `deny` rules, and its `ask` rules since nobody is there to be asked."""
    try:
        settings = json.loads(decode(data, path)) if data.strip() else {}
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg}), so its deny rules cannot hold; mend it"
        raise OperatorError(cause, path, error.lineno) from None
    permissions = settings.get("permissions", {}) if isinstance(settings, dict) else None
    if not isinstance(permissions, dict):
        raise OperatorError('must be a JSON object, and so must its "permissions"', path)
    rules: list[str] = []
    for key in ("deny", "ask"):
        listed = permissions.get(key, [])
        if not isinstance(listed, list):
            raise OperatorError(f"permissions.{key} must be a list of rules", path)
        for rule in listed:
            if not isinstance(rule, str) or not _RULE.fullmatch(rule.strip()):
                cause = (
                    f'permissions.{key} holds {rule!r}, which is no rule such as "Edit(docs/**)"'
                )
                raise OperatorError(cause, path)
            rules.append(rule.strip())
    return tuple(rules)


def rules_for_lane(rules: Iterable[str], checkout: str, lane: str, home: str) -> list[str]:
    """Return rules that deny in the lane what the given ones deny in the checkout.

    They go on denying it in the checkout too, since the agent can name that by its path.
    """
    checkout, lane, home = map(as_pattern, (checkout, lane, home))
    moved = []
    for rule in rules:
        found = _RULE.fullmatch(rule)
        if not found or not (about := found["about"]):
            moved.append(rule)
        elif found["tool"] in _FILE_TOOLS:
            moved += (f"{found['tool']}({path})" for path in _paths(about, checkout, lane, home))
        else:
            moved += rule, rule.replace(f"{checkout}/", f"{lane}/")
    return list(dict.fromkeys(moved))


def _paths(path: str, checkout: str, lane: str, home: str) -> list[str]:
    """In a rule, `//` is the root of the file system, and `/` that of the project."""
    if path.startswith("!"):
        return [path]
    is_absolute = path.startswith(("//", "~/"))
    if is_absolute:
        whole = path[1:] if path.startswith("/") else home + path[1:]
    else:
        whole = posixpath.normpath(f"{checkout}/{path.removeprefix('/')}")
    inner = whole.removeprefix(f"{checkout}/")
    # A rule that names the whole checkout by its path protects it from agents that work elsewhere.
    if inner == whole or (is_absolute and inner in ("", "**")):
        return [path if is_absolute else f"/{whole}"]
    if is_absolute:
        return [path, f"/{lane}/{inner}"]
    return [f"/{lane}/{inner}" if path.startswith("/") else path, f"/{whole}"]


def as_pattern(folder: str) -> str:
    """A rule writes `C:/Users` as `/c/Users`, and reads brackets and stars as a pattern."""
    folder = re.sub(r"^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", folder)
    return re.sub(r"[\[\]*?]", r"\\\g<0>", folder.rstrip("/"))


class DenyRules:
    def __init__(self, files: Files, checkout: str) -> None:
        """Raise OperatorError if the file is there and its rules cannot be read."""
        path = f"{checkout}/{LOCAL_SETTINGS}"
        self._checkout = checkout
        self._rules = parse_rules(files.read(path) or b"", path)

    def for_lane(self, lane: str, more: Sequence[str] = ()) -> tuple[str, ...]:
        if not (rules := [*self._rules, *more]):
            return ()
        home = os.path.realpath(os.path.expanduser("~")).replace(os.sep, "/")
        return tuple(rules_for_lane(rules, self._checkout, lane, home))
