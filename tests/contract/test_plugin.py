import subprocess

import pytest

from support.checkout import ROOT

pytestmark = pytest.mark.contract

PLUGIN = ROOT / "plugin"


def test_the_plugin_validates_and_installs_with_its_skill(cli):
    def plugin(*words):
        done = subprocess.run([cli, "plugin", *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for manifest in ("plugin.json", "marketplace.json"):
        plugin("validate", "--strict", PLUGIN / ".claude-plugin" / manifest)
    plugin("marketplace", "add", PLUGIN)
    plugin("install", "awayrun@awayrun")
    assert "Skills (1)" in plugin("details", "awayrun")
