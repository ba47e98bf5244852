"""Which scheduler this machine uses."""

import os
import shutil
import sys

from awayrun.ports.scheduler import Scheduler
from awayrun.system.schedulers.port import SystemScheduler
from awayrun.system.schedulers.records import Records, default_folder

SCHEDULER_VARIABLE = "AWAY_SCHEDULER"


def default_scheduler() -> Scheduler:
    """Cheap, and it never fails: the machine is asked only when a call needs it."""
    return SystemScheduler(Records(default_folder()), _choose)


def _choose() -> str | None:
    native = {"darwin": "launchd", "win32": "task-scheduler"}.get(sys.platform)
    if named := os.environ.get(SCHEDULER_VARIABLE) or native:
        return named
    from awayrun.system.schedulers import cron, systemd

    has_cron = shutil.which("crontab") is not None
    if not systemd.is_available():
        return "cron" if has_cron else None
    # Without linger, closing an SSH session ends systemd's tasks, but not cron's.
    stays = systemd.lingers() or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    return "cron" if not stays and has_cron and cron.is_daemon_running() else "systemd"
