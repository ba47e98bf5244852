"""The `awaysim` command."""

from awayrun.commands.dispatch import Program

AWAYSIM = Program(
    "awaysim",
    "Run awayrun's own code through simulated nights. No account is needed.",
    "awaysim.cli",
    {
        "demo": "Work a rough night in a small real repository, with a stub for claude",
        "run": "Run scenarios and check what they expect",
        "sweep": "Run nights made from seeds, and check invariants after every step",
        "replay": "Feed a recorded night to today's code and compare the decisions",
        "record": "Record a claude's output against the fake API, and show what changed",
    },
)
main = AWAYSIM.main
