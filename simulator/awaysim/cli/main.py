"""The `awaysim` command."""

from awayrun.commands.main import Program, Subcommand

AWAYSIM = Program(
    "awaysim",
    "Run awayrun's own code through simulated nights. No account is needed.",
    "awaysim.cli",
    {
        "demo": Subcommand(
            "Work a rough night in a small real repository, with a stub for claude", "demo"
        ),
        "run": Subcommand("Run scenarios and check what they expect", "run"),
        "sweep": Subcommand(
            "Run nights made from seeds, and check invariants after every step", "sweep"
        ),
        "month": Subcommand(
            "Run a month of nightly runs in three repositories, beside 15 jobs", "month"
        ),
        "replay": Subcommand(
            "Feed a recorded night to today's code and compare the decisions", "replay"
        ),
        "record": Subcommand(
            "Record a claude's output against the fake API, and show what changed", "record"
        ),
    },
)
main = AWAYSIM.main
