"""A throwaway home, repository and stub claude, and commands run in them as whole processes."""

import compileall
import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

import awayrun

SCRIPTS = Path(sysconfig.get_path("scripts"))
AWAY = str(SCRIPTS / "away")
GUARD = str(SCRIPTS / "claude-quota-guard")
DATE = "2030-01-01"
RESULT = '{"type":"result","subtype":"success","is_error":false,"result":"OK"}'
TOOL_RESULT = '{"type":"user","message":{"content":[{"type":"tool_result","content":"%s"}]}}' % (
    "x" * 900
)
BARE = [sys.executable, "-c", "pass"]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Rig:
    clock: Callable[[], float] = staticmethod(time.perf_counter)

    def __init__(self, root: Path) -> None:
        compile_package()
        self.root, self.repo, self.claude = root, root / "repo", root / "claude"
        self.worktree = root / f"repo-worktrees/away-{DATE}"
        self.scratch = Path(f"{self.worktree}-run")
        self.queue = self.worktree / f"my-projects/away/{DATE}/queue.md"
        self.watchdog = [AWAY, "watchdog", str(self.scratch / "away.env")]
        for folder in ("home/.discord", "tmp", "repo", "decoys"):
            (root / folder).mkdir(parents=True)
        for name in ("home/.discord/notify.sh", "decoys/crontab", "decoys/systemd-inhibit"):
            write_script(root / name, "exit 0")
        write_script(root / "decoys/claude", "exit 127")  # In case the real one lies beside git.
        git = str(Path(shutil.which("git") or "").parent)
        self.env = {
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "PATH": os.pathsep.join([str(root / "decoys"), git, os.defpath]),
            "LANG": "C.UTF-8",
            "CLAUDE": str(self.claude),
            "CLAUDE_REAL_BIN": str(self.claude),
            "AWAY_SCHEDULER": "cron",
        }

    def stub(self, body: str) -> None:
        write_script(self.claude, f"case $1 in --version | auth) exit 0 ;; esac\n{body}")

    def keep_crontab(self) -> None:
        """Make the decoy of `crontab` remember its table. Nothing fires."""
        body = "if [ $1 = - ]; then cat > ~/crontab; else touch ~/crontab; cat ~/crontab; fi"
        write_script(self.root / "decoys/crontab", body)

    def run(self, *argv: str, stdin: str = os.devnull) -> str:
        with open(stdin, "rb") as source:
            done = subprocess.run(
                argv, cwd=self.repo, env=self.env, stdin=source, capture_output=True, text=True
            )
        if done.returncode and argv[1] != "health":  # Its status is its finding.
            raise SystemExit(f"{' '.join(argv)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def start(self, *argv: str, stdin: str = os.devnull) -> subprocess.Popen[bytes]:
        with open(stdin, "rb") as source:
            return subprocess.Popen(
                argv, cwd=self.repo, env=self.env, stdin=source, stdout=subprocess.DEVNULL
            )

    def seconds(self, *argv: str, stdin: str = os.devnull) -> float:
        start = self.clock()
        self.run(*argv, stdin=stdin)
        return self.clock() - start

    def start_ups(self, *argv: str, runs: int = 11, stdin: str = os.devnull) -> float:
        """The command and a bare interpreter take turns, so that a busy machine slows both."""
        pairs = [(self.seconds(*argv, stdin=stdin), self.start_up(3)) for _ in range(runs)]
        command, bare = map(statistics.median, zip(*pairs, strict=True))
        return command / bare

    def start_up(self, runs: int = 21) -> float:
        return statistics.median(self.seconds(*BARE) for _ in range(runs))

    def make_repo(self, files: int) -> None:
        write_files(self.repo / "src", files)
        identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "add", ".")
        self.run("git", *identity, "-c", "gc.auto=0", "commit", "-qm", "Start")

    def arming(self, rows: int, *options: str) -> list[str]:
        """Each row is done once the stub has written out/<its id>."""
        lines = (f"| Q-{n} | Chore number {n} | test -f out/Q-{n} |\n" for n in range(1, rows + 1))
        queue = self.root / "queue.md"
        queue.write_text("| id | item | check |\n|---|---|---|\n" + "".join(lines))
        night = ("--queue", str(queue), "--stop-at", "8h", "--date", DATE, "--no-register")
        return [AWAY, "arm", *night, *options]


def peak_mib(process: subprocess.Popen[bytes]) -> float:
    """Waits for it."""
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def write_files(folder: Path, count: int, padding: str = "") -> None:
    for number in range(count):
        path = folder / f"{number // 100}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n{padding}")


def write_script(path: Path, body: str, shell: str = "/usr/bin/env bash") -> None:
    path.write_text(f"#!{shell}\n{body}\n")
    path.chmod(0o755)


def compile_package() -> None:
    """An installed wheel has its bytecode; a checkout may not."""
    compileall.compile_dir(Path(awayrun.__file__).parent, quiet=2)
