"""The fake claude and the real CLI lead the watchdog to the same decisions."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from awaysim.api.real_cli import RealCli
from awaysim.api.recording import conclusions
from awaysim.cli.main import main
from awaysim.scenario import library
from awaysim.scenario.load import load
from support.checkout import RECORDINGS, cli_recording
from support.decisions import assert_plays_as_in_memory

pytestmark = pytest.mark.contract

SCENARIOS = library.find([str(library.packaged_folder() / "contract")])


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_same_decisions(path, cli, tmp_path):
    assert_plays_as_in_memory(load(path), RealCli(cli), tmp_path)


def test_only_loopback_is_there():
    assert Path("/proc/thread-self/net/route").read_text().splitlines()[1:] == []
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()


def test_a_night_of_long_ago_is_moved_to_where_the_cli_believes_its_resets(cli, tmp_path):
    path = tmp_path / "old.yaml"
    overage = (library.packaged_folder() / "contract/overage.yaml").read_text()
    path.write_text(f"{overage}start: 2024-03-04 23:00\n")
    argv = ["awaysim", "run", "--with", "cli", "--claude", cli, path, "jobs-share-the-limit"]
    said = subprocess.run(argv, capture_output=True, encoding="utf-8").stdout
    assert "1 passed, 0 failed, 1 skipped" in said


def test_todays_cli_is_read_as_its_recordings_are(cli, tmp_path, capsys):
    copy = shutil.copytree(RECORDINGS, tmp_path / "fixtures")
    assert main(["record", "--claude", cli, "--fixtures", str(copy)]) == 0, capsys.readouterr().out
    assert all(
        path.read_bytes() == (RECORDINGS / path.name).read_bytes() for path in copy.iterdir()
    )


def test_a_stale_recording_is_shown_and_replaced_when_asked(cli, tmp_path, capsys):
    path = tmp_path / "limit-5h-stream.json"
    old = cli_recording(path.stem)
    path.write_text(json.dumps(old | {"stdout": "Done.\n", "exit_code": 0}))
    assert main(["record", path.stem, "--claude", cli, "--fixtures", str(tmp_path), "--write"]) == 1
    assert "kind: ok -> limit" in capsys.readouterr().out
    new = json.loads(path.read_bytes())
    assert conclusions(new) == conclusions(old)
    assert '"cwd":"/home/user/project"' in new["stdout"] and "awaysim-" not in new["stdout"]
