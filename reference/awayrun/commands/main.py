"""The `away` command."""

from awayrun.commands.dispatch import Program

AWAY = Program(
    "away",
    "Leave Claude Code a queue overnight and wake up to checked work.",
    "awayrun.commands",
    {
        "init": "Show what was detected in the project, prove it, and save options",
        "add": "Add a row to a queue; safe while a night runs",
        "discover": "Build a queue from the backlog and the repository",
        "queue": "Show a queue's rows as understood, and every problem",
        "run": "Arm a night and work it in the foreground",
        "arm": "Arm a night and hand it to the scheduler",
        "status": "Show what the night is doing",
        "answer": "Answer a parked row and put it back in the queue",
        "disarm": "Stop a night and remove its scheduled task",
        "report": "Show the morning report",
        "drop": "Revert one row's commit",
        "merge": "Bring the night into the branch that it started from",
        "clean": "Remove a finished night's lanes and scratch folder",
        "job": "Add, list or remove guarded scheduled jobs",
        "health": "Check that claude, the jobs and the armed nights are able to run",
        "explain": "Judge one run's stdout, given on stdin",
        "watchdog": "Work the night that an away.env describes",
        "completion": "Print a shell completion script",
    },
)
main = AWAY.main
