import os
import shutil
import socket
import sys
import uuid

import pytest

from awayrun.ports import Confinement
from awayrun.system.confinement import listening_ports_in, sandbox_problem, seatbelt
from support.polling import eventually
from support.programs import shell_program
from support.real_processes import linux_only
from support.repos import git, make_checkout

ask_afresh = sandbox_problem.__wrapped__


@pytest.fixture
def lane(sandbox, tmp_path):
    (tmp_path / "lane").mkdir()
    return tmp_path / "lane"


@pytest.fixture
def confined(nursery, lane):
    def run(argv, *more):
        confinement = Confinement((str(lane), *map(str, more)))
        return nursery.run(argv, cwd=str(lane), confinement=confinement)

    return run


def test_a_check_writes_in_its_lane_and_in_a_cache_not_yet_made(confined, lane, tmp_path):
    cache = tmp_path / "new cache"
    assert confined(f"echo a > made && echo b > '{cache}/made' && exit 7", cache) == (7, "")
    assert (lane / "made").read_text() + (cache / "made").read_text() == "a\nb\n"


def test_the_sandboxs_own_process_is_not_counted_as_a_leftover(confined, nursery):
    confined("sleep 60 &")
    assert nursery.processes.kill_tree(nursery.prefix) == 1


def test_a_check_reads_but_cannot_write_beside_its_lane(confined, tmp_path):
    (tmp_path / "theirs").write_text("original")
    exit_code, output = confined("cat ../theirs; echo changed > ../theirs")
    assert exit_code != 0
    assert output.startswith("original")
    assert (tmp_path / "theirs").read_text() == "original"


def test_a_shared_clone_reads_its_history_and_cannot_push(confined, lane, tmp_path):
    repo = make_checkout(tmp_path / "repo", {})
    git(repo, "clone", "-q", "--shared", ".", str(lane))
    assert confined("git log --format=%s") == (0, "Start\n")
    assert confined("git push origin HEAD:refs/heads/pushed")[0] != 0
    assert "pushed" not in git(repo, "branch")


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
    assert "(uid map: denied); allow unprivileged user namespaces" in ask_afresh()


def test_paths_never_enter_the_macos_profile():
    odd = '/a") (allow default'
    argv, env, temp_folder = seatbelt(["make"], {}, [odd])
    shutil.rmtree(temp_folder)
    assert odd not in argv[2]
    assert argv[3:] == ["-D", f"PATH0={odd}", "-D", f"PATH1={temp_folder}", "make"]
    assert env["TMPDIR"] == temp_folder


def test_the_macos_profile_closes_the_ports_of_running_services():
    ports = listening_ports_in(
        "Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)\n"
        "tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN\n"
        "tcp46      0      0  *.6379                 *.*                    LISTEN\n"
        "tcp4       0      0  127.0.0.1.50000        127.0.0.1.5432         ESTABLISHED\n"
    )
    assert ports == {5432, 6379}
    argv, _, temp_folder = seatbelt(["make"], {}, [], {6379})
    shutil.rmtree(temp_folder)
    assert argv[2].endswith('(deny network-outbound (remote ip "localhost:6379"))\n')
