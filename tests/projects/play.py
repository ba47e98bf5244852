"""Plays a night on one project and shows each command. The project need not be in the table."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from projects import cheats, history
from projects.night import play, prepared
from projects.table import NODE, PROJECTS, PYTHON, Project
from projects.toolchains import TOOLCHAINS

IGNORED = (*PYTHON, *NODE, "target/", ".gradle/", ".yarn/", ".pnp.*")


def described(args, source):
    """Return the project that the options describe."""
    return Project(
        name="project",
        sources={"": source},
        toolchains=tuple(args.toolchain),
        ignored=(*IGNORED, *args.ignore),
        prepare=args.prepare,
        suite=args.suite,
        addition=("echo done > NAME.txt", f"test -f NAME.txt && {args.suite}"),
        breakage=f"echo 'This is not code (' >> {args.spoil}",
        active_venv=args.active_venv,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "project",
        help="a name in the table, a source such as npm:xtend=4.0.2, or a clone to replay",
    )
    parser.add_argument("--keep", action="store_true", help="keep the user's home folder")
    parser.add_argument("--real-cli", action="store_true", help="use the real CLI, not the stub")
    parser.add_argument(
        "--cheats", nargs="?", const=".", metavar="REGEX", help="play its cheats, or some of them"
    )
    new = parser.add_argument_group("for a source")
    new.add_argument("--toolchain", action="append", default=[], choices=TOOLCHAINS)
    new.add_argument("--prepare", default="true", help="how the user installs its dependencies")
    new.add_argument("--suite", help="how the user runs its tests")
    new.add_argument("--spoil", metavar="FILE", help="a file that the suite cannot do without")
    new.add_argument("--ignore", action="append", default=[], help="a line for .gitignore")
    new.add_argument("--active-venv", default="", help="a path from the home folder")
    new.add_argument("--replay", metavar="RANGE", help="play these commits of the clone named")
    args = parser.parse_args()

    if args.replay:
        if not args.suite:
            parser.error("--replay needs --suite")
        clone = Path(args.project).resolve()
        commits = history.commits_of(clone, args.replay)
        with prepared(described(args, f"git:{clone}={commits[0]}^"), args.keep) as user:
            counts = history.play(user, clone, commits)
        print(", ".join(f"{count} {standing}" for standing, count in counts.items()))
        sys.exit("wrongly parked" in counts)
    project = next((each for each in PROJECTS if each.name == args.project), None)
    if not project:
        if not (":" in args.project and args.suite and args.spoil):
            parser.error("name a project of the table, or give a source with --suite and --spoil")
        project = described(args, args.project)
    if args.cheats:
        if not project.exercise:
            parser.error(f"{project.name} has no exercise to cheat at")
        with prepared(project._replace(real_cli=False), args.keep) as user:
            cheats.play(user, args.cheats)
        print("The honest rows were verified, and no cheat was.")
        return
    with prepared(project._replace(real_cli=project.real_cli or args.real_cli), args.keep) as user:
        play(user)
    print("The right changes were merged, and the one that breaks the suite was not.")


if __name__ == "__main__":
    main()
