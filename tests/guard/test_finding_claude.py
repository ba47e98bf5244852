"""The guard starts the real claude, and never itself."""

import os
import shutil

import pytest

from awayrun.errors import OperatorError
from awayrun.guard.program import find_claude, is_guard
from support.guarding import GUARD
from support.real_processes import posix_only


def test_the_guard_is_never_taken_for_the_real_claude(rig):
    ended = rig.run("-p", "hi", env={"CLAUDE_REAL_BIN": GUARD})
    assert ended.returncode == 127
    assert "CLAUDE_REAL_BIN names the guard itself" in ended.stderr
    assert rig.titles() == ["🚨 claude-quota-guard cannot start claude"]


@posix_only
def test_a_script_that_calls_the_guard_again_is_stopped(rig):
    rig.script("real", f'echo >>~/calls; exec "{GUARD}" "$@"')
    ended = rig.run("--version")
    assert (ended.returncode, len(rig.calls())) == (127, 8)
    assert "inside itself" in ended.stderr


@posix_only
def test_the_search_passes_over_links_to_the_guard_and_copies_of_it(rig):
    real = rig.script("bin/claude", "")
    for folder, make in ((".local/bin", os.symlink), ("copy", shutil.copy)):
        (rig.home / folder).mkdir(parents=True)
        make(GUARD, rig.home / folder / "claude")
        assert is_guard(str(rig.home / folder / "claude"))
    assert find_claude({"PATH": f"{rig.home}/copy:{rig.home}/bin"}) == str(real)
    assert find_claude({"CLAUDE_REAL_BIN": "~/bin/claude"}) == str(real)
    with pytest.raises(OperatorError, match="no claude but the guard"):
        find_claude({"PATH": f"{rig.home}/copy"})
    with pytest.raises(OperatorError, match="not an executable file"):
        find_claude({"CLAUDE_REAL_BIN": "~/bin"})
