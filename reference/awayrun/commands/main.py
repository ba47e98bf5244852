"""The table of `away`'s subcommands, the code that runs one, and `away completion`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import NamedTuple, get_args

from awayrun import __version__
from awayrun.errors import OperatorError, WorkspaceError

EXIT_REFUSED = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130
EXIT_READER_GONE = 141
OBJECTS_BETWEEN_COLLECTIONS = 50_000
# The shell completes file names for the options whose help shows one of these values.
PATH_METAVARS = ("AWAY_ENV", "CLAUDE", "CODEX", "F", "FILE", "PATH", "TEMPLATE")


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


class Subcommand(NamedTuple):
    """A subcommand's help, its module, and the names of two functions in that module."""

    summary: str
    module: str
    configure: str = "configure"  # This adds the options to a parser.
    run: str = "run"  # This takes the parsed arguments, and returns the exit code.


class Program(NamedTuple):
    """A command that imports only the subcommand that is called, so that each starts quickly."""

    name: str
    description: str
    package: str
    commands: Mapping[str, Subcommand]
    groups: Mapping[str, str] = {}  # The commands' names under each title of the help, in order.
    example: str = ""

    def main(self, argv: Sequence[str] | None = None) -> int:
        words = list(sys.argv[1:] if argv is None else argv)
        if argv is None:
            # Collecting garbage during the imports and at exit takes a sixth of a short command.
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            # A scheduler's locale may not hold the characters of a row.
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives a pipe or a file its legacy code page.
                encoding = "utf-8" if sys.platform == "win32" else None
                stream.reconfigure(encoding=encoding, errors="replace")
        if not words or words[0] not in self.commands:
            return self._without_a_command(words)
        name, command = words[0], self.commands[words[0]]
        module = import_module(f"{self.package}.{command.module}")
        parser = argparse.ArgumentParser(
            f"{self.name} {name}",
            description=command.summary,
            # Adding an option makes a formatter, which loads shutil unless it is given a width.
            formatter_class=partial(argparse.HelpFormatter, width=80),
        )
        getattr(module, command.configure)(parser)
        parser.formatter_class = argparse.HelpFormatter
        try:
            status = int(getattr(module, command.run)(parser.parse_args(words[1:])))
            if sys.stdout:  # There is none under pythonw.
                sys.stdout.flush()
            return status
        except BrokenPipeError:  # As with `| head`. Python would complain again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return EXIT_READER_GONE
        except (OperatorError, WorkspaceError, OSError) as error:
            print(f"{self.name} {name}: {_describe(error)}", file=sys.stderr)
            return EXIT_REFUSED
        except KeyboardInterrupt:
            return EXIT_INTERRUPTED

    def _without_a_command(self, words: Sequence[str]) -> int:
        """Print the help or the version, or say which command may have been meant."""
        from difflib import get_close_matches

        parser = self._top_parser()
        if words and not words[0].startswith("-"):
            close = get_close_matches(words[0], self.commands, 1)
            hint = f"Did you mean {self.name} {close[0]}?" if close else f"See {self.name} --help"
            parser.exit(EXIT_USAGE, f"{self.name}: {words[0]!r} is not a command. {hint}\n")
        parser.usage, parser.epilog = "%(prog)s COMMAND [OPTIONS]", self.example
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        for title, names in (self.groups or {"commands": " ".join(self.commands)}).items():
            group = parser.add_argument_group(title)
            for name in names.split():
                group.add_argument(name, nargs="?", help=self.commands[name].summary)
        parser.parse_args(words)
        parser.print_help()
        return 0

    def _top_parser(self) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(self.name, description=self.description)
        parser.add_argument("--version", action="version", version=f"{self.name} {__version__}")
        return parser

    def whole_parser(self) -> argparse.ArgumentParser:
        """Return a parser with every subcommand loaded, for completion."""
        parser = self._top_parser()
        commands = parser.add_subparsers(title="commands", metavar="COMMAND")
        for name, command in self.commands.items():
            module = import_module(f"{self.package}.{command.module}")
            getattr(module, command.configure)(commands.add_parser(name, help=command.summary))
        return parser


AWAY = Program(
    "away",
    "Leave Claude Code a queue overnight and wake up to checked work.",
    "awayrun.commands",
    {
        "init": Subcommand(
            "Try the project's set-up and suite, and save options",
            "arm",
            "configure_init",
            "run_init",
        ),
        "add": Subcommand(
            "Add a task to the queue as a row, even while a night runs",
            "add",
            "configure_add",
            "run_add",
        ),
        "discover": Subcommand(
            "Build a queue from the backlog and the repository",
            "add",
            "configure_discover",
            "run_discover",
        ),
        "queue": Subcommand("Show a queue's rows as understood, and every problem", "queue"),
        "run": Subcommand(
            "Start a night, and work it in this terminal", "arm", "configure_run", "run_foreground"
        ),
        "arm": Subcommand(
            "Start a night in the background, under the system's scheduler",
            "arm",
            "configure_arm",
            "run_arm",
        ),
        "nightly": Subcommand("Start a night every evening, from the rows that wait", "nightly"),
        "status": Subcommand(
            "Show what the night is doing", "status", "configure_status", "run_status"
        ),
        "answer": Subcommand(
            "Answer a parked row and put it back in the queue",
            "morning",
            "configure_answer",
            "run_answer",
        ),
        "disarm": Subcommand(
            "Stop a night and remove its scheduled task",
            "watchdog",
            "configure_disarm",
            "run_disarm",
        ),
        "report": Subcommand("Show the morning report", "status", "configure_report", "run_report"),
        "drop": Subcommand("Revert one row's commit", "morning", "configure_drop", "run_drop"),
        "edit": Subcommand("Change a row, at night or after it", "edit"),
        "recheck": Subcommand(
            "Check a parked row's kept work again, and land it if it passes",
            "morning",
            "configure_kept_work",
            "run_recheck",
        ),
        "accept": Subcommand(
            "Land a parked row's kept work on your word",
            "morning",
            "configure_kept_work",
            "run_accept",
        ),
        "redo": Subcommand(
            "Send a landed row back with a comment", "morning", "configure_redo", "run_redo"
        ),
        "review": Subcommand("Go through the landed rows and their diffs, then merge", "review"),
        "merge": Subcommand(
            "Put the night's work on the branch that it started from",
            "merge",
            "configure_merge",
            "run_merge",
        ),
        "pr": Subcommand(
            "Push the night's work and open a pull request", "merge", "configure_pr", "run_pr"
        ),
        "clean": Subcommand("Remove a finished night's branch and folders", "clean"),
        "history": Subcommand("Show past nights with their rows, cost and waits", "history"),
        "job": Subcommand("Add, list or remove guarded scheduled jobs", "job"),
        "health": Subcommand("Check that claude, the jobs and the armed nights can run", "health"),
        "explain": Subcommand("Judge one run's stdout, given on stdin", "explain"),
        "watchdog": Subcommand(
            "Work the night that an away.env describes",
            "watchdog",
            "configure_watchdog",
            "run_watchdog",
        ),
        "completion": Subcommand(
            "Print a shell completion script", "main", "configure_completion", "run_completion"
        ),
    },
    {
        "before a night": "add run arm nightly queue discover init",
        "during a night": "status disarm",
        "in the morning": "report review merge pr clean history",
        "to mend a row": "answer edit recheck accept redo drop",
        "for scheduled jobs": "job health",
        "rarely needed": "explain watchdog completion",
    },
    """a first night, in your repository:
  away add "Fix the rounding in cart.py"
  away run --stop-at 8h
  away review

For a command's options: away COMMAND --help""",
)
main = AWAY.main


def configure_completion(parser: argparse.ArgumentParser) -> None:
    import shtab

    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run_completion(args: argparse.Namespace) -> int:
    import shtab

    parser = AWAY.whole_parser()
    _offer_values(parser)
    print(shtab.complete(parser, args.shell))
    return 0


def _offer_values(parser: argparse.ArgumentParser) -> None:
    """Tell shtab which options take a path and which take one of a few words."""
    import shtab

    from awayrun.config.settings import Permissions

    words = {"BILLING": ("subscription", "api"), "PERMISSIONS": get_args(Permissions)}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subcommand in action.choices.values():
                _offer_values(subcommand)
        elif action.metavar in PATH_METAVARS:
            vars(action)["complete"] = shtab.FILE
        elif action.metavar in words:
            action.choices = words[action.metavar]
