"""Subcommands that are imported only when called, so that each pays for itself alone.

A subcommand is a module with `configure(parser)` and `run(args) -> int`.
"""

import argparse
import io
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import NamedTuple

from awayrun import __version__
from awayrun.errors import OperatorError, WorkspaceError

EXIT_REFUSED = 1
EXIT_INTERRUPTED = 130
EXIT_READER_GONE = 141


def _plainly(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


class Program(NamedTuple):
    name: str
    description: str
    package: str
    commands: Mapping[str, str]

    def main(self, argv: Sequence[str] | None = None) -> int:
        words = list(sys.argv[1:] if argv is None else argv)
        for stream in (sys.stdout, sys.stderr):
            # A scheduler's locale may not hold the characters of a row.
            if isinstance(stream, io.TextIOWrapper):
                # Windows gives a pipe or a file its legacy code page.
                encoding = "utf-8" if sys.platform == "win32" else None
                stream.reconfigure(encoding=encoding, errors="replace")
        if not words or words[0] not in self.commands:
            parser = self.parser()
            parser.parse_args(words)
            parser.print_help()
            return 0
        name = words[0]
        module = import_module(f"{self.package}.{name}")
        parser = argparse.ArgumentParser(f"{self.name} {name}", description=self.commands[name])
        module.configure(parser)
        try:
            status = int(module.run(parser.parse_args(words[1:])))
            if sys.stdout:  # There is none under pythonw.
                sys.stdout.flush()
            return status
        except BrokenPipeError:  # As with `| head`. Python would complain again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return EXIT_READER_GONE
        except (OperatorError, WorkspaceError, OSError) as error:
            print(f"{self.name} {name}: {_plainly(error)}", file=sys.stderr)
            return EXIT_REFUSED
        except KeyboardInterrupt:
            return EXIT_INTERRUPTED

    def parser(self, *, with_options: bool = False) -> argparse.ArgumentParser:
        """The top-level parser. `with_options` loads every subcommand, for shell completion."""
        parser = argparse.ArgumentParser(self.name, description=self.description)
        parser.add_argument("--version", action="version", version=f"{self.name} {__version__}")
        commands = parser.add_subparsers(title="commands", metavar="COMMAND")
        for name, summary in self.commands.items():
            command = commands.add_parser(name, help=summary)
            if with_options:
                import_module(f"{self.package}.{name}").configure(command)
        return parser
