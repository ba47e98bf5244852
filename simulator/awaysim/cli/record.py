"""`awaysim record`."""

import argparse
import json
from pathlib import Path

from awayrun.errors import OperatorError
from awaysim.api.isolation import find_cli
from awaysim.api.recording import Recording, cases, changed_conclusions, changed_shape, record_again
from awaysim.judging.judge import printable

NEEDED_KEYS = {"argv", "tz", "auth", "env", "stdin", "stdout", "stderr", "exit_code", "expect"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="only the recordings whose names hold this"
    )
    parser.add_argument("--claude", required=True, metavar="PATH", help="the CLI to record")
    parser.add_argument(
        "--fixtures",
        type=Path,
        default=Path("fixtures/claude-cli"),
        metavar="FOLDER",
        help="the recordings to compare with (default: %(default)s)",
    )
    parser.add_argument("--write", action="store_true", help="replace those that have changed")


def run(args: argparse.Namespace) -> int:
    """Record the fixtures again. Return 1 if the output reader now concludes something else."""
    cli, known = find_cli(args.claude), list(cases(0, ""))
    for word in args.names:
        if not any(word in name for name in known):
            raise OperatorError(f"names no recording; use part of one of {', '.join(known)}", word)
    names = [name for name in known if any(word in name for word in args.names or [""])]
    before = {name: _read(args.fixtures / f"{name}.json") for name in names}
    misread = reshaped = 0
    for name, old in before.items():
        new = record_again(cli, name, old)
        concluded, shape = changed_conclusions(old, new), changed_shape(old, new)
        misread += bool(concluded)
        reshaped += bool(shape and not concluded)
        print(f"{'READING' if concluded else 'shape  ' if shape else 'same   '} {name}", flush=True)
        for line in concluded + shape:
            print(printable(f"          {line}"))
        if args.write and (concluded or shape):
            text = json.dumps(new, indent=1, ensure_ascii=False) + "\n"
            (args.fixtures / f"{name}.json").write_bytes(text.encode())
    print(
        f"Claude Code {new['cli_version']}: {len(names) - misread - reshaped} the same,"
        f" {reshaped} changed in shape only, {misread} read differently."
    )
    if misread or reshaped:
        print("Those that changed were written." if args.write else "--write would replace them.")
    return int(misread > 0)


def _read(path: Path) -> Recording:
    try:
        recording: Recording = json.loads(path.read_bytes())
    except FileNotFoundError:
        cause = "is missing; run this in a checkout of awayrun, or give --fixtures"
        raise OperatorError(cause, str(path)) from None
    except ValueError as error:
        raise OperatorError(f"is not JSON ({error}); restore it from git", str(path)) from None
    if not isinstance(recording, dict) or not recording.keys() >= NEEDED_KEYS:
        raise OperatorError("is not a recording; restore it from git", str(path))
    return recording
