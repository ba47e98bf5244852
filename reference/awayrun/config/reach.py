"""Which connections a sandbox allows, and how programs in it are told of its proxy."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
PROXY_VARIABLES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"),
    *("npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
    "CARGO_HTTP_PROXY",
)
JVM_VARIABLES = ("MAVEN_OPTS", "GRADLE_OPTS")


class Reach(NamedTuple):
    ports: Sequence[int]
    hosts: Sequence[str]  # Each is `host` or `*.domain`, with `:port` unless any port will do.

    @property
    def local_ports(self) -> list[int]:
        """The ports, with those of hosts such as `localhost:4873`."""
        entries = (entry.rpartition(":") for entry in self.hosts)
        more = [int(port) for host, _, port in entries if host in LOOPBACK_NAMES and port.isdigit()]
        return list(dict.fromkeys([*self.ports, *more]))

    def allows(self, host: str, port: int | None) -> bool:
        """Say whether the connection is allowed. With no port, any of the host's will do."""
        host = host.lower().removesuffix(".")
        if host in LOOPBACK_NAMES:
            return port in self.local_ports
        if not re.fullmatch(r"[a-z\d_.-]+", host):
            return False
        for entry in self.hosts:
            name, _, only_port = entry.lower().partition(":")
            is_named = host.endswith(name[1:]) if name.startswith("*.") else host == name
            if is_named and (port is None or only_port in ("", str(port))):
                return True
        return False

    def denied(self, connections: Iterable[str]) -> list[str]:
        """Return those of `refused_connections` that are not allowed."""
        parts = {each: each.partition(":") for each in connections}
        return [
            each
            for each, (host, _, port) in parts.items()
            if not self.allows(host, int(port) if port else None)
        ]


def proxy_variables(port: str, user: str = "", password: str = "") -> dict[str, str]:
    """Return the variables that send HTTP clients to a proxy on the loopback.

    Those in JVM_VARIABLES hold options that are to be added to the variable's present value.
    """
    url = f"http://{user}:{password}@127.0.0.1:{port}" if user else f"http://127.0.0.1:{port}"
    parts = {"Host": "127.0.0.1", "Port": port, "User": user, "Password": password}
    options = [
        f"-D{scheme}.proxy{part}={value}"
        for scheme in ("http", "https")
        for part, value in parts.items()
        if value
    ]
    options.append("-Daether.connector.http.useSystemProperties=true")
    return {
        **dict.fromkeys(PROXY_VARIABLES, url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(LOOPBACK_NAMES)),
        **dict.fromkeys(JVM_VARIABLES, " ".join(options)),
        "NODE_USE_ENV_PROXY": "1",
    }
