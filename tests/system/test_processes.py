import json
import os
import pickle
import shutil
import signal
import sys

import psutil
import pytest

from awayrun.system.processes.port import SystemProcesses
from awayrun.system.processes.table import Selection, marked_pids
from awayrun.text.shell import batch_line
from support.polling import eventually
from support.real_processes import SLEEPER, Nursery, is_alive, linux_only, posix_only

WATCHDOG = """
import pickle, sys, time
from awayrun.system.processes.port import Command, SystemProcesses
code, marker, stdout, table = sys.argv[1:]
processes = SystemProcesses(pickle.loads(bytes.fromhex(table)))
print(processes.spawn(Command([sys.executable, "-c", code], ".", marker, stdout)).identity)
time.sleep(120)
"""


def watchdog_arguments(nursery, marker, name):
    return [SLEEPER, marker, str(nursery.folder / f"{name}.out"), pickle.dumps(nursery.table).hex()]


def leaves_behind(**options):
    """An agent that starts a server and exits."""
    return (
        "import subprocess, sys\n"
        f"subprocess.Popen([sys.executable, '-c', {SLEEPER!r}], stdout=sys.stdout, **{options!r})"
    )


@pytest.fixture(params=["native", "session"] if sys.platform == "linux" else ["native"])
def nursery(request, tmp_path):
    """On Linux, each test also runs on the table that macOS uses."""
    table = None
    if request.param == "session":
        from awayrun.system.processes.posix_table import SessionTable

        table = SessionTable()
    with Nursery(tmp_path, table) as made:
        yield made


def test_a_child_gets_its_input_folder_and_environment(nursery, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    (tmp_path / "prompt").write_text("row")
    (tmp_path / "child.out").write_text("from an earlier launch" * 99)
    code = (
        "import json, os, sys; print('odd', file=sys.stderr)\n"
        "print(json.dumps([input(), os.getcwd(), os.getenv('SECRET'), os.getenv('NEW')])); exit(3)"
    )
    exit_code, output = nursery.run(
        [sys.executable, "-c", code],
        stdin=str(tmp_path / "prompt"),
        stderr=str(tmp_path / "new/err"),
        env={"SECRET": None, "NEW": "2"},
    )
    assert (exit_code, json.loads(output)) == (3, ["row", str(tmp_path), None, "2"])
    assert (tmp_path / "new/err").read_text() == "odd\n"


def test_a_string_is_a_shell_line_and_stderr_joins_stdout(nursery):
    exit_code, output = nursery.run("echo one&& echo two>&2")
    assert (exit_code, output.split()) == (0, ["one", "two"])


@pytest.mark.parametrize("argv", [["no-such-program"], "echo \0"])
def test_what_cannot_start_is_an_os_error(nursery, argv):
    with pytest.raises(OSError):
        nursery.spawn(argv)


def test_find_gives_an_absolute_path(monkeypatch):
    folder, name = os.path.split(sys.executable)
    monkeypatch.chdir(folder)
    assert os.path.samefile(SystemProcesses().find(os.path.join(".", name)), sys.executable)
    assert SystemProcesses().find("no-such-program") is None


@posix_only
def test_interrupt_reaches_a_child_though_we_ignore_it(nursery):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        child = nursery.spawn(["sleep", "120"])
        assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGINT, before)
    child.signal("interrupt")
    assert eventually(lambda: child.exit_code) == -signal.SIGINT
    child.signal("kill")
    assert child.exit_code == -signal.SIGINT


@posix_only
def test_a_signal_reaches_what_a_shell_line_is_waiting_for(nursery):
    child = nursery.spawn("sleep 120 & echo $!; wait")
    sleeper = int(nursery.first_line())
    assert os.getsid(sleeper) != os.getsid(0)
    child.signal("terminate")
    eventually(lambda: not is_alive(sleeper))


def test_the_next_watchdog_adopts_the_child_of_a_dead_one(nursery):
    old = nursery.script(WATCHDOG, *watchdog_arguments(nursery, nursery.prefix + "1", "child"))
    identity = old.stdout.readline().strip()
    nursery.first_line()
    old.terminate()
    old.wait()
    child = nursery.processes.adopt(identity)
    assert (child.is_running(), child.identity) == (True, identity)
    child.signal("kill")
    eventually(lambda: not child.is_running())
    assert child.exit_code is None
    assert nursery.processes.adopt(identity) is None


def test_the_next_watchdog_sweeps_the_tree_of_a_dead_one(nursery):
    bare = {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
    _, *rest = watchdog_arguments(nursery, nursery.prefix + "1", "child")
    old = nursery.script(WATCHDOG, leaves_behind(env=bare) + ".wait()", *rest)
    identity = old.stdout.readline().strip()
    server = int(nursery.first_line())
    old.kill()
    old.wait()
    nursery.processes.kill_tree(nursery.prefix)
    assert not is_alive(server)
    assert nursery.processes.adopt(identity) is None


def test_a_reused_pid_is_not_adopted(nursery):
    identity = nursery.python(SLEEPER).identity
    for other in (identity + "0", "", "0:alone:", "-1:group:1", "nonsense"):
        assert nursery.processes.adopt(other) is None


@pytest.mark.parametrize(
    "options",
    [{}, {"start_new_session": True}, pytest.param({"env": {}}, marks=posix_only)],
    ids=["orphan", "own session", "no environment"],
)
def test_sweep_ends_a_server_left_behind(nursery, options):
    agent = nursery.python(leaves_behind(**options))
    server = int(nursery.first_line())
    eventually(lambda: not agent.is_running())
    assert nursery.processes.kill_tree(nursery.prefix) >= 1
    assert not is_alive(server)
    assert nursery.processes.kill_tree(nursery.prefix) == 0


@linux_only
def test_a_new_watchdog_ends_a_daemon_with_no_parent_session_or_environment(tmp_path):
    with Nursery(tmp_path) as nursery:
        agent = nursery.python(leaves_behind(env={}, start_new_session=True))
        server = int(nursery.first_line())
        eventually(lambda: not agent.is_running())
        assert SystemProcesses().kill_tree(nursery.prefix + "child") == 1
        assert not is_alive(server)


@posix_only
def test_sweep_outruns_a_tree_that_keeps_forking(nursery):
    nursery.spawn("for n in $(seq 200); do sleep 120 & echo $!; done; wait")
    nursery.first_line()
    nursery.processes.kill_tree(nursery.prefix)
    assert not any(is_alive(int(pid)) for pid in nursery.output().split())


def test_sweep_leaves_the_spared_strangers_and_no_zombie(nursery):
    stranger = nursery.script(SLEEPER)
    spared, doomed = nursery.python(SLEEPER, "lane-10"), nursery.python(SLEEPER, "lane-1")
    pid = int(nursery.first_line("lane-1"))
    nursery.processes.kill_tree(nursery.prefix, spare=[nursery.prefix + "lane-10"])
    assert not psutil.pid_exists(pid)
    assert (doomed.is_running(), spared.is_running(), stranger.poll()) == (False, True, None)


def test_a_nested_night_stays_in_the_outer_tree(nursery):
    inner = watchdog_arguments(nursery, "inner-" + nursery.prefix, "inner")
    outer = nursery.spawn([sys.executable, "-c", WATCHDOG, *inner])
    agent = int(nursery.first_line("inner"))
    outer.signal("kill")
    nursery.processes.kill_tree(nursery.prefix)
    assert not is_alive(agent)


def test_a_shims_arguments_stay_text():
    line = batch_line("cmd.exe", ["C:\\a b\\claude.cmd", 'say "a&b"', "%PATH%", "dir\\", ""])
    assert line == (
        '"cmd.exe" /d /e:on /v:off /s /c ""C:\\a b\\claude.cmd" "say ""a&b""" '
        '"%%cd:~,%PATH%%cd:~,%" "dir\\\\" """'
    )
    with pytest.raises(OSError, match="line break"):
        batch_line("cmd.exe", ["claude.cmd", "a\nb"])


@pytest.mark.skipif(sys.platform != "win32", reason="needs cmd.exe")
def test_a_cmd_shim_runs(nursery, tmp_path):
    shim = tmp_path / "a shim.cmd"
    shim.write_text(f'@"{sys.executable}" -c "import sys; print(sys.argv[1:])" %*\n')
    assert nursery.run([str(shim), "a b", "c&d"]) == (0, "['a b', 'c&d']\n")


def test_a_process_whose_environment_macos_hides_does_not_stop_a_sweep(monkeypatch):
    def refuse(_process):
        raise SystemError("returned a result with an exception set")

    monkeypatch.setattr(psutil.Process, "environ", refuse)
    assert marked_pids(Selection("night/", ())) == {}


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="it needs bash")
def test_a_failure_is_not_hidden_by_a_pipe_that_only_shows_its_output(nursery):
    assert nursery.run("(echo 1 failed; exit 3) | tail -1") == (3, "1 failed\n")
    assert nursery.run("yes | grep -q y")[0] == 0
