"""Finds the connections that a command's output reports as refused."""

import re
from collections import deque
from collections.abc import Iterator

MAX_CONNECTIONS = 10
MAX_LINES_SEARCHED = 5000
MAX_LINE_CHARS = 1000
MAX_PORT = 65535
LOCALHOST = "localhost"
WEB_PORTS = (80, 443)

_PARTS = {
    "HOST": r"(?P<host>\[[\da-f:.]{2,45}\]|::1|[\w.-]{1,253})",
    "PORT": r"(?P<port>\d{1,5})\b",
    "URL": r"https?://(?:[^\s/@]{1,200}@)?(?P<host>[\w.-]{1,253})(?::(?P<port>\d{1,5}))?",
    "GAP": r".{0,300}?",
    "REFUSED": r"(?:connection refused|network is unreachable|operation not permitted)",
}
_WORDINGS = (
    # Our own proxy, and that of claude's sandbox.
    r"deny network-outbound HOST:PORT",
    r"the sandbox denied a connection to HOST:PORT",
    # PostgreSQL's libpq, psycopg and JDBC.
    r'connection to server at "HOST"(?: \([\w:.]{2,45}\))?, port PORT failed: REFUSED',
    r"""(?:could not translate host name|failed to resolve(?: host)?) ["']HOST["']""",
    r"connection to HOST:PORT refused",
    # Python's asyncio, aiohttp, requests and pip.
    r"connect call failed \('HOST', PORT",
    r"cannot connect to host HOST:PORT",
    r"connectionpool\(host='HOST', port=PORT\)GAP(?:newconnection|nameresolution|proxy)error",
    # Node, and so npm, pnpm and Yarn.
    r"connect (?:econnrefused|enetunreach|eperm) HOST:PORT",
    r"getaddrinfo (?:eai_again|enotfound) HOST",
    # Go.
    r"dial tcp[46]? HOST:PORT: connect: REFUSED",
    r"dial tcp[46]?: lookup HOST",
    r'(?:get|head|post) "URLGAP": forbidden',
    # Java, and so Maven and Gradle.
    r"(?:unknownhostexception:|unknown host) '?HOST",
    r"connect to HOST:PORT GAPfailed: REFUSED",
    r"connection refused: (?:[\w.-]{0,253}/)HOST:PORT",
    # curl, and so git and Cargo; wget; ssh.
    r"(?:failed to connect to|connect to host) HOST port PORT",
    r"(?:could not resolve host: |unable to resolve host address \W)HOST",
    r"ssh: could not resolve hostname HOST:",
    r"unable to access 'URLGAPconnect tunnel failed",
    # uv and other programs in Rust.
    r"error sending request for url \(URL",
    # Clients of Redis, MySQL and MongoDB; Ruby.
    r"(?:error -?\d{1,3} connecting to|could not connect to \w{1,20} at) HOST:PORT",
    r"can't connect to (?:mysql )?server on 'HOST:PORT'",
    r"timeouterror: HOST:PORT: \[errno",
    r"failed to open tcp connection to HOST:PORT",
)
# Python's sockets name no address in an error, but pytest shows the failing call's arguments.
_ARGUMENTS = r"(?:address = \(|host = )'HOST', (?:port = )?PORT"
_BARE_ERROR = re.compile(r"e +(?:connectionrefusederror|socket\.gaierror): ")
# This is much quicker than the wordings, and rules out nearly every line.
_HINT = re.compile(
    r"onnect|resol|getaddrinfo|gaierror|dial tcp|nknown ?host|host name|forbidden|for url|outbound"
    r"|address = |host = "
)
_NAME = re.compile(r"(?:[a-z\d](?:[a-z\d_-]{0,61}[a-z\d])?(?:\.|$))+")
_LOOPBACK = re.compile(r"localhost|(?:::ffff:)?127\.0\.0\.1|::1?|0\.0\.0\.0")


def refused_connections(output: str) -> list[str]:
    """Return the distinct connections that failed, such as "localhost:5432" or "example.com".

    A host other than this machine has its port only if that is not one of the web's.
    """
    found: dict[str, None] = {}
    for host, port in _mentions(output):
        if connection := _connection(host, int(port or 0)):
            found[connection] = None
        if len(found) == MAX_CONNECTIONS:
            break
    # A name lookup fails without a port, and the message around it may give the port.
    with_port = {each.rpartition(":")[0] for each in found}
    return [each for each in found if each not in with_port]


def option_for(connection: str) -> str:
    """Return the option of `away run` that allows one of `refused_connections`."""
    host, _, port = connection.partition(":")
    return f"--allow-port {port}" if host == LOCALHOST else f"--allow-host {connection}"


def _mentions(output: str) -> Iterator[tuple[str, str | None]]:
    lines = (line[:MAX_LINE_CHARS] for line in output.lower().splitlines())
    hinted = deque(filter(_HINT.search, lines), MAX_LINES_SEARCHED)
    if not hinted:
        return  # Only output with a hint pays for compiling the patterns.
    in_arguments, *patterns = (re.compile(_expanded(each)) for each in (_ARGUMENTS, *_WORDINGS))
    arguments = None
    for line in hinted:
        matches = [match for pattern in patterns for match in pattern.finditer(line)]
        if arguments and not matches and _BARE_ERROR.match(line):
            matches, arguments = [arguments], None
        arguments = in_arguments.match(line) or arguments
        for match in matches:
            yield match["host"], match.groupdict().get("port")


def _expanded(wording: str) -> str:
    return re.sub("|".join(_PARTS), lambda name: _PARTS[name[0]], wording)


def _connection(host: str, port: int) -> str | None:
    host = host.strip("[].")
    if port > MAX_PORT:
        return None
    if _LOOPBACK.fullmatch(host):
        return f"{LOCALHOST}:{port}" if port else None
    if not _NAME.fullmatch(host):
        return None
    return f"{host}:{port}" if port and port not in WEB_PORTS else host
