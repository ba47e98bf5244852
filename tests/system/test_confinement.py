import os
import socket
import sys
import uuid

import pytest

from awayrun.ports import Confinement, Sandbox
from awayrun.system import confinement as confinement_module
from awayrun.system import seatbelt
from awayrun.system.confinement import sandbox_problem
from support.polling import eventually
from support.programs import shell_program
from support.real_processes import linux_only
from support.repos import git, make_checkout, write

ask_afresh = sandbox_problem.__wrapped__


@pytest.fixture
def lane(sandbox, tmp_path):
    (tmp_path / "lane").mkdir()
    return tmp_path / "lane"


@pytest.fixture
def confined(nursery, lane):
    def run(argv, *more, env=None, **others):
        confinement = Confinement((str(lane), *map(str, more)), **others)
        return nursery.run(argv, cwd=str(lane), confinement=confinement, env=env or {})

    return run


def test_a_check_writes_in_its_lane_and_in_a_cache_not_yet_made(confined, lane, tmp_path):
    cache = tmp_path / "new cache"
    assert confined(f"echo a > made && echo b > '{cache}/made' && exit 7", cache) == (7, "")
    assert (lane / "made").read_text() + (cache / "made").read_text() == "a\nb\n"


def test_the_sandboxs_own_process_is_not_counted_as_a_leftover(confined, nursery):
    confined("sleep 60 &")
    assert nursery.processes.kill_tree(nursery.prefix) == 1


def test_a_check_reads_only_what_is_readable_and_cannot_write_there(confined, tmp_path, home):
    write(tmp_path, {"shown/a": "shown\n", "beside": "decoy"})
    write(home, {".netrc": "decoy"})
    line = f"cat ../shown/a ../beside {home}/.netrc; echo changed > ../shown/a"
    exit_code, output = confined(line, readable=(f"{tmp_path}/shown",))
    assert exit_code != 0 and output.startswith("shown") and "decoy" not in output
    assert (tmp_path / "shown/a").read_text() == "shown\n"


def test_a_shared_clone_reads_its_history_and_cannot_push(confined, lane, tmp_path):
    source = make_checkout(tmp_path / "source", {})
    git(tmp_path, "clone", "-q", "--shared", "source", "repo")
    git(repo := tmp_path / "repo", "worktree", "add", "-q", "../linked")
    git(repo, "clone", "-q", "--shared", ".", str(lane))
    assert confined("git log --format=%s", checkout=f"{tmp_path}/linked") == (0, "Start\n")
    for line in ("git push origin HEAD:refs/heads/pushed", f"cat {repo}/.git/config"):
        assert confined(line, checkout=str(repo))[0] != 0
    assert "pushed" not in git(repo, "branch") + git(source, "branch")


def test_nothing_that_an_agent_writes_opens_a_path(confined, lane, tmp_path, home):
    decoy = shell_program(home / "private/bin/tool", "echo decoy")
    write(lane, {".git/objects/info/alternates": f"{home}/private\n", "bin/keep": ""})
    (lane / "bin/tool").symlink_to(decoy)
    (lane / "venv").symlink_to(home / "private")
    env = {"PATH": f"{lane}/bin:{lane}/venv/bin:{os.defpath}", "VIRTUAL_ENV": f"{lane}/venv"}
    assert "decoy" not in confined(f"tool; cat {decoy}", env=env)[1]


def test_secret_variables_are_withheld_unless_they_are_passed(confined):
    env = {
        "A_TOKEN": "decoy-1",
        "B_TOKEN": "passed",
        "HTTPS_PROXY": "http://me:decoy-1@127.0.0.1:1",
    }
    for hosts in ((), ("a.test",)):
        _, output = confined("env; cat /proc/*/environ", env=env, passed=("B_TOKEN",), hosts=hosts)
        assert "B_TOKEN=passed" in output and "decoy-1" not in output


def test_a_library_path_reaches_the_command_but_not_what_starts_the_sandbox(confined, lane):
    env = {"LD_LIBRARY_PATH": str(lane)}
    assert confined("echo $LD_LIBRARY_PATH", env=env) == (0, f"{lane}\n")
    started = confinement_module.confine(["true"], str(lane), env, Confinement((str(lane),)))
    assert "LD_LIBRARY_PATH" not in started.env


@linux_only
@pytest.mark.parametrize(
    ("name", "stand_in", "fault"),
    [
        ("_unix_sockets", lambda: (), "can reach a Unix socket"),
        ("bubblewrap", lambda argv, *_: argv, "can read a private file and can write outside"),
    ],
)
def test_the_trial_finds_a_sandbox_that_leaks(sandbox, monkeypatch, name, stand_in, fault):
    monkeypatch.setattr(confinement_module, name, stand_in)
    assert fault in ask_afresh()


def test_the_temporary_folder_is_private(confined, nursery):
    exit_code, output = confined(f'cd "$TMPDIR" && touch {uuid.uuid4()} && ls -d "$PWD"/*-*-*-*-*')
    nursery.processes.kill_tree(nursery.prefix)
    assert exit_code == 0
    assert not any(os.path.exists(path) for path in output.splitlines())


@linux_only
def test_a_check_has_a_loopback_of_its_own(confined):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        code = (
            f"import socket; print(socket.socket().connect_ex({ours.getsockname()}) != 0)\n"
            "own = socket.create_server(('127.0.0.1', 0))\n"
            "socket.create_connection(own.getsockname())"
        )
        assert confined([sys.executable, "-c", code]) == (0, "True\n")


@linux_only
def test_the_ssh_agent_is_out_of_reach(confined, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("agent")
        assert confined('test -z "$SSH_AUTH_SOCK" && test ! -S ../agent') == (0, "")


@linux_only
def test_root_keeps_no_capability(confined):
    assert confined("grep CapEff /proc/self/status")[1].split() == ["CapEff:", "0" * 16]


def test_a_confined_tree_is_signalled_and_swept(nursery, lane):
    line = "nohup sh -c 'echo up; exec sleep 120' & wait"
    child = nursery.spawn(line, cwd=str(lane), confinement=Confinement((str(lane),)))
    nursery.first_line()
    child.signal("interrupt")
    eventually(lambda: not child.is_running())
    assert nursery.processes.kill_tree(nursery.prefix) >= 1


@linux_only
def test_missing_programs_are_named_with_the_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install bubblewrap socat" in ask_afresh()


@linux_only
def test_a_bubblewrap_that_cannot_start_is_a_problem(tmp_path, monkeypatch):
    for name in ("bwrap", "socat"):
        shell_program(tmp_path / name, "echo 'uid map: denied' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    problem = ask_afresh()
    assert "(uid map: denied); allow unprivileged user namespaces" in problem
    assert "apparmor_parser -r" in problem


def macos_rules(sandbox, closed=()):
    """The profile's lines, with each parameter's path in its place."""
    _, _, profile, *rest, _ = seatbelt.command(["make"], sandbox, closed, opens_resolver=False)
    assert not any(path in profile for path in (*sandbox.hidden, *sandbox.writable))
    for name, _, path in (word.partition("=") for word in rest[1::2]):
        profile = profile.replace(f'(subpath (param "{name}"))', path)
    return profile.splitlines()


def test_in_the_macos_profile_the_innermost_path_decides():
    lane, shared = '/Users/a") (allow default/lane', "/private/var/folders/ab/cd/T"
    sandbox = Sandbox((lane, shared), hidden=("/Users",), readable=("/Users/me/.pyenv",))
    rules = macos_rules(sandbox)
    hiding = rules.index("(deny file-read* file-write* /Users)")
    assert hiding < rules.index("(allow file-read* /Users/me/.pyenv)")
    assert hiding < rules.index(f"(allow file-read* file-write* {lane})")
    assert f"(allow network* {lane})" in rules and f"(allow network* {shared})" not in rules
    assert {"(deny signal)", "(deny mach-lookup)"} < set(rules)


def test_the_macos_profile_closes_the_ports_of_running_services():
    ports = seatbelt.listening_ports_in(
        "Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)\n"
        "tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN\n"
        "tcp46      0      0  *.6379                 *.*                    LISTEN\n"
        "tcp4       0      0  127.0.0.1.50000        127.0.0.1.5432         ESTABLISHED\n"
    )
    assert ports == {5432, 6379}
    last = macos_rules(Sandbox(), {6379})[-1]
    assert last == '(deny network-outbound (remote ip "localhost:6379"))'
