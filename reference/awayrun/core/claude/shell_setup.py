"""The script that claude runs before each Bash command, after the user's own shell set-up."""

import re
import shlex
from collections.abc import Mapping

from awayrun.core.config.reach import JVM_VARIABLES, Reach, proxy_variables

SCRIPT_VARIABLE = "CLAUDE_ENV_FILE"
SANDBOX_VARIABLE = "SANDBOX_RUNTIME"  # The CLI sets it inside its sandbox.
JVM_PROXY_PORT = 31280

# Every command is allowed, so one that the user's `excludedCommands` names would run unconfined.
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
_LOADS_CODE = re.compile(r"\w*PATH|(?:LD_|DYLD_|PYTHON)\w*|NODE_OPTIONS|BASH_ENV")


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
