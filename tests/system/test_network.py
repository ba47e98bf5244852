"""What a check in the real sandbox can reach. Every server is the test's own, on the loopback."""

import os
import signal
import socket
import sys

import psutil
import pytest

from awayrun.ports import Confinement
from awayrun.system.processes.port import SystemProcesses
from awayrun.text.connections import refused_connections
from support.polling import eventually
from support.real_processes import is_alive, linux_only
from support.servers import Greeter, Web, greeting_command, listening

pytestmark = [linux_only, pytest.mark.usefixtures("sandbox")]

FETCH = """
import sys, urllib.request as web
body = {"": None, "whole": b"whole", "chunks": iter([b"chunks"])}["".join(sys.argv[2:])]
print(web.urlopen(sys.argv[1], body).read().decode(), end="")
"""
TUNNEL = """
import os, sys, http.client as web
proxy = web.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
proxy.request("CONNECT", sys.argv[1])
with proxy.sock.makefile("rb", 0) as answer:
    print(answer.readline().split()[1].decode(), end=" ")
    list(iter(answer.readline, b"\\r\\n"))
    print(answer.read(5).decode())
"""


@pytest.fixture
def run(nursery, tmp_path):
    def run(argv, ports=(), hosts=(), **env):
        confinement = Confinement((str(tmp_path),), tuple(ports), tuple(hosts))
        return nursery.run(argv, confinement=confinement, env=env)

    return run


@pytest.fixture
def greeter():
    with listening(Greeter) as server:
        yield server


@pytest.fixture
def web():
    # This address stands for another machine: the sandbox does not count it as localhost.
    with listening(Web, "127.0.0.2") as server:
        yield server


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "[::1]"])
def test_an_allowed_port_is_reached_by_each_name_of_this_machine(run, greeter, name):
    assert run(greeting_command(name, greeter.port), [greeter.port]) == (0, "hello THERE\n")


def test_a_service_that_listens_only_on_ipv6_is_reached(run):
    with listening(Greeter, "::1") as server:
        assert run(greeting_command("127.0.0.1", server.port), [server.port])[1] == "hello THERE\n"


def test_no_other_port_is_reached(run, greeter):
    with listening(Greeter) as other:
        code, output = run(greeting_command("localhost", other.port), [greeter.port])
        assert code != 0 and "hello" not in output
        assert (
            "403" in run(python(TUNNEL, f"localhost:{other.port}"), [greeter.port], ["a.test"])[1]
        )


def test_many_connections_carry_their_data_whole(run, greeter):
    send = f"head -c 1000000 /dev/zero | socat -t 30 - TCP:localhost:{greeter.port} | wc -c"
    output = run(f"for n in $(seq 20); do {send} & done; wait", [greeter.port])[1]
    assert output.split() == ["1000006"] * 20


def test_an_allowed_port_with_no_service_is_explained(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        assert "nothing listens there" in run(greeting_command("localhost", port), [port])[1]


@pytest.mark.parametrize("body", ["", "whole", "chunks"])
def test_an_allowed_host_is_reached(run, web, body):
    argv = python(FETCH, f"http://127.0.0.2:{web.port}/a?b", body)
    assert run(argv, hosts=["127.0.0.2"]) == (0, f"{'POST' if body else 'GET'} /a?b {body}\n")


def test_an_allowed_host_is_reached_by_a_tunnel(run):
    with listening(Greeter, "127.0.0.2") as server:
        address = f"127.0.0.2:{server.port}"
        assert run(python(TUNNEL, address), hosts=[address]) == (0, "200 hello\n")


@pytest.mark.parametrize("hosts", [["127.0.0.3"], ["127.0.0.2:1"]])
def test_another_host_is_denied_and_the_output_names_it(run, web, hosts):
    code, output = run(python(FETCH, f"http://127.0.0.2:{web.port}/"), hosts=hosts)
    assert code != 0 and not web.seen
    assert refused_connections(output) == [f"127.0.0.2:{web.port}"]


def test_another_name_for_this_machine_opens_no_port(run, greeter):
    output = run(python(TUNNEL, f"127.1:{greeter.port}"), hosts=["127.1"])[1]
    assert "403" in output and refused_connections(output) == [f"localhost:{greeter.port}"]


def test_the_operators_own_proxy_carries_what_is_allowed(run, web):
    own = f"http://me:de%40coy@127.0.0.2:{web.port}"
    options = {"hosts": ["*.a.test"], "https_proxy": own, "http_proxy": own}
    assert run(python(TUNNEL, "www.a.test:443"), **options) == (0, "200 hello\n")
    assert run(python(FETCH, "http://www.a.test/b"), **options)[0] == 0
    assert "403" in run(python(TUNNEL, "b.test:443"), **options)[1]
    assert "%40coy" not in run("env", **options)[1]
    login = "Basic bWU6ZGVAY295"
    assert web.seen == [
        ("CONNECT www.a.test:443 HTTP/1.1", login),
        ("GET http://www.a.test/b HTTP/1.1", login),
    ]


def test_with_no_hosts_the_operators_proxy_is_not_named(run):
    assert run('echo "$https_proxy"', https_proxy="http://127.0.0.1:1") == (0, "\n")


def test_a_command_behaves_as_it_does_without_a_gateway(run, tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('the lane was imported')")
    line = "yes | head -1; ls /proc/self/fd; env | grep -c GATEWAY; exit 7"
    assert run(line, [5432], PYTHONPATH=str(tmp_path)) == run(line)


@pytest.mark.parametrize("force", ["interrupt", "kill"])
def test_the_gateway_is_adopted_and_ends_with_its_command(nursery, tmp_path, greeter, force):
    confinement = Confinement((str(tmp_path),), (greeter.port,), ("a.test",))
    child = nursery.spawn("echo up; exec sleep 120", confinement=confinement)
    nursery.first_line()
    gateway = psutil.Process(int(child.identity.partition(":")[0]))
    tree = [gateway, *gateway.children(recursive=True)]
    SystemProcesses().adopt(child.identity).signal(force)
    eventually(lambda: not any(is_alive(each.pid) for each in tree))
    eventually(lambda: not child.is_running())  # A zombie's other threads may still be ending.
    assert child.exit_code == -(signal.SIGINT if force == "interrupt" else signal.SIGKILL)


def test_what_a_killed_gateway_leaves_is_swept(nursery, tmp_path, greeter):
    confinement = Confinement((str(tmp_path),), (greeter.port,))
    child = nursery.spawn("echo up; exec sleep 120", confinement=confinement)
    nursery.first_line()
    gateway = psutil.Process(int(child.identity.partition(":")[0]))
    tree = gateway.children(recursive=True)
    os.kill(gateway.pid, signal.SIGKILL)
    SystemProcesses().kill_tree(nursery.prefix)
    assert tree and not any(is_alive(each.pid) for each in tree)
