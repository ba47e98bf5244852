"""What is kept under the home folder. The guard reads this first, so it imports nothing.

No variable moves these: a scheduler's environment and a terminal's must agree on them.
"""

STATE_FILE = ".claude/state/claude-quota-circuit.json"
STATE_FOLDER = ".claude/state/awayrun"
JOBS_FOLDER = f"{STATE_FOLDER}/jobs"
ARMED_FOLDER = f"{STATE_FOLDER}/armed"
OUTBOX_FOLDER = f"{STATE_FOLDER}/outbox"
NOTIFY_URLS_FILE = ".config/awayrun/notify.txt"
USER_SETTINGS_FILE = ".config/awayrun/away.env"
NOTIFY_SCRIPT = ".discord/notify.sh"
