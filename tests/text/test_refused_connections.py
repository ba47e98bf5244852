import pytest

from awayrun.text.connections import MAX_CONNECTIONS, option_for, refused_connections

REFUSALS = """
localhost:5432 | connection to server at "localhost" (::1), port 5432 failed: Connection refused
localhost:5432 | connection to server at "127.0.0.1", port 5432 failed: Connection refused
db | could not translate host name "db" to address: Temporary failure in name resolution
localhost:5432 | PSQLException: Connection to localhost:5432 refused. Check that the hostname
localhost:5432 | ConnectionRefusedError: [Errno 111] Connect call failed ('127.0.0.1', 5432)
localhost:80 | HTTPConnectionPool(host='localhost', port=80): Max (Caused by NewConnectionError(
a.test:81 | HTTPConnectionPool(host='a.test', port=81): NameResolutionError(
localhost:6379 | Error: connect ECONNREFUSED ::1:6379
registry.npmjs.org | failed, reason: getaddrinfo EAI_AGAIN registry.npmjs.org
localhost:5432 | dial tcp [::1]:5432: connect: connection refused
proxy.golang.org | dial tcp: lookup proxy.golang.org on [::1]:53: read: connection refused
proxy.golang.org | Get "https://proxy.golang.org/a/@v/list": Forbidden
repo.maven.apache.org | Unknown host repo.maven.apache.org: Temporary failure in name resolution
localhost:6379 | AnnotatedConnectException: Connection refused: localhost/127.0.0.1:6379
localhost:8080 | curl: (7) Failed to connect to 127.0.0.1 port 8080 after 0 ms
example.com | fatal: unable to access 'https://example.com/a/': Could not resolve host: example.com
example.com | unable to access 'https://me:word@example.com/a/': CONNECT tunnel failed, response 403
pypi.org | Caused by: error sending request for url (https://pypi.org/simple/six/)
localhost:6379 | ConnectionError: Error 111 connecting to localhost:6379. Connection refused.
localhost:6379 | Could not connect to Redis at 127.0.0.1:6379: Connection refused
localhost:27017 | ServerSelectionTimeoutError: localhost:27017: [Errno 111] Connection refused
index.crates.io | [6] Could not resolve hostname (Could not resolve host: index.crates.io)
example.com | deny network-outbound example.com:443 (user denied)
example.com | awayrun: the sandbox denied a connection to example.com:443
"""


@pytest.mark.parametrize("case", REFUSALS.strip().splitlines())
def test_a_refusal_names_its_connection(case):
    connection, line = case.split(" | ")
    assert refused_connections(f"before\n{line}\n{line}\nafter") == [connection]


@pytest.mark.parametrize(
    "line",
    [
        "connected to localhost:5432",
        'connection to server at "localhost", port 5432 failed: FATAL: role "me" does not exist',
        "connect ECONNREFUSED 127.0.0.1:99999",
        "Could not resolve host: --allow-everything",
        "Could not resolve host: localhost",
    ],
)
def test_other_lines_name_none(line):
    assert refused_connections(line) == []


def test_pytest_shows_the_address_that_a_bare_socket_error_lacks():
    call = "address = ('localhost', 5433), timeout = None\n>   sock.connect(sa)\n"
    refusal = "E   ConnectionRefusedError: [Errno 111] Connection refused"
    assert refused_connections(call + refusal) == ["localhost:5433"]
    assert refused_connections(call + "E   AssertionError") == []


def test_a_flood_of_refusals_is_cut_short():
    flood = "".join(f"connect ECONNREFUSED 127.0.0.1:{port}\n" for port in range(1, 5000))
    assert len(refused_connections(flood)) == MAX_CONNECTIONS


def test_each_connection_has_an_option():
    assert option_for("localhost:5432") == "--allow-port 5432"
    assert option_for("example.com") == "--allow-host example.com"
    assert option_for("example.com:8443") == "--allow-host example.com:8443"
