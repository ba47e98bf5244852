"""The paths of awayrun's files, relative to the home folder.

The guard loads this module at every start, so it imports nothing. No variable can change these
paths, because a scheduled task and a terminal must agree on them.
"""

STATE_FILE = ".claude/state/claude-quota-circuit.json"
STATE_FOLDER = ".claude/state/awayrun"
JOBS_FOLDER = f"{STATE_FOLDER}/jobs"
ARMED_FOLDER = f"{STATE_FOLDER}/armed"
NIGHTLY_FOLDER = f"{STATE_FOLDER}/nightly"
OUTBOX_FOLDER = f"{STATE_FOLDER}/outbox"
NOTIFY_URLS_FILE = ".config/awayrun/notify.txt"
USER_SETTINGS_FILE = ".config/awayrun/away.env"
NOTIFY_SCRIPT = ".discord/notify.sh"
HISTORY_FOLDER = f"{STATE_FOLDER}/history"
