"""Cron for tests, with no way to the machine's crontab."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.polling import eventually
from support.programs import put_on_path

FIRING_WAIT_SECONDS = 130  # Cron reads its spool on the minute.
SPOOL = "/var/spool/cron"
REAL_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@pytest.fixture
def fake_crontab(tmp_path_factory, monkeypatch):
    """A `crontab` that keeps its table in the returned file. Nothing fires by itself."""
    if sys.platform == "win32":
        pytest.skip("needs POSIX")
    folder = tmp_path_factory.mktemp("crontab")
    table = shlex.quote(str(folder / "table"))
    body = (
        f'if [ "$1" = - ]; then cat > {table}.new && mv {table}.new {table}\n'
        f"elif [ -f {table} ]; then cat {table}\n"
        "else echo 'no crontab for you' >&2; exit 1; fi"
    )
    put_on_path(monkeypatch, folder, "crontab", body)
    monkeypatch.setenv("AWAY_SCHEDULER", "cron")
    return folder / "table"


class PrivateCron:
    def __init__(self, folder, daemon):
        self._folder = folder
        self.daemon = daemon

    def table(self):
        listing = [self._folder / "bin/crontab", "-l"]
        return subprocess.run(listing, capture_output=True, encoding="utf-8").stdout


@pytest.fixture
def private_cron(tmp_path_factory, monkeypatch, home):
    """A real daemon and a real `crontab`, each in a mount namespace with a private spool."""
    cron, crontab = (shutil.which(name, path=REAL_PATH) for name in ("cron", "crontab"))
    if not (cron and crontab) or os.geteuid() != 0:
        pytest.skip("needs Debian's cron, and root for a mount namespace")
    folder = tmp_path_factory.mktemp("cron")
    for name in ("spool/crontabs", "run", "nothing"):
        (folder / name).mkdir(parents=True)
    (folder / "spool/crontabs").chmod(0o1730)
    # Cron notices a change by the spool's time in whole seconds, so start it well in the past.
    os.utime(folder / "spool/crontabs", (1, 1))
    (folder / "empty").touch()
    (folder / "passwd").write_text(f"root:x:0:0:root:{home}:/bin/sh\n")
    mounts = {
        SPOOL: "spool",
        "/run": "run",
        "/etc/cron.d": "nothing",
        "/etc/crontab": "empty",
        "/etc/environment": "empty",
        "/etc/passwd": "passwd",
    }
    steps = [
        shlex.join(["mount", "--no-mtab", "--bind", str(folder / source), target])
        for target, source in mounts.items()
        if target == SPOOL or Path(target).exists()
    ]
    private = ["unshare", "--mount", "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh"]
    put_on_path(
        monkeypatch, folder / "bin", "crontab", f'exec {shlex.join(private)} {crontab} "$@"'
    )
    monkeypatch.setenv("AWAY_SCHEDULER", "cron")
    with subprocess.Popen([*private, cron, "-f"], env={"PATH": REAL_PATH}) as daemon:
        try:
            eventually((folder / "run/crond.reboot").exists)  # Made once it has read the spool.
            yield PrivateCron(folder, daemon)
        finally:
            firings = psutil.Process(daemon.pid).children(recursive=True)
            daemon.kill()
            for process in firings:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
