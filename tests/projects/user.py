"""A user who is not root, with an empty home, and with one real project checked out in it."""

import os
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from projects import mirror, sources, toolchains
from support.programs import shell_program

NOBODY = 65534
COMMAND_SECONDS = 3600
# These would reach the developer's schedule or desktop.
DECOYS = ("crontab", "systemctl", "notify-send", "systemd-inhibit")
GIT_CONFIG = "[user]\nname = User\nemail = user@example.com\n[init]\ndefaultBranch = main\n"
# Short runs spend much of their time in the optimizing compiler otherwise.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
DECOY_PASSWORD = "decoy-password"


class User:
    def __init__(self, folder, project, away, mirror_url):
        """Make the home folder, and put `away` and the project's toolchains on PATH."""
        self.project, self.folder = project, folder
        self.home, self.programs = folder / "home", folder / "bin"
        self.checkout = self.home / "code" / project.name
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            **toolchains.CERTIFICATES,
        }
        if "java" in project.toolchains:
            # Java takes the home folder from the password file, and not from HOME.
            self.env["JAVA_TOOL_OPTIONS"] = f"-Duser.home={self.home} {QUICK_JAVA}"
        self._away, self._mirror_url = away, mirror_url
        self.programs.mkdir()
        for name in DECOYS:
            shell_program(self.programs / name, "exit 127")
        for path in [away, *(p for name in project.toolchains for p in toolchains.install(name))]:
            (self.programs / path.name).symlink_to(path)
        self.write(self.home / ".gitconfig", GIT_CONFIG)
        for name in mirror.USER_SETTINGS.keys() & project.toolchains:
            path, text = mirror.USER_SETTINGS[name]
            self.write(self.home / path, text.format(url=mirror_url))

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self._own_home()

    def run(self, line, folder="", statuses=(0,), **env):
        """Run a shell line in the checkout, log it, and return what it printed."""
        account = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        started = time.monotonic()
        done = subprocess.run(
            ["/bin/sh", "-ec", line],
            cwd=self.checkout / folder,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_SECONDS,
            **(account if toolchains.IS_ROOT else {}),
        )
        seconds = time.monotonic() - started
        print(
            f"$ {line[:1000]}\n{done.stdout[-6000:]}[exit {done.returncode}, {seconds:.1f} s]",
            flush=True,
        )
        assert done.returncode in statuses, f"`{line}` failed:\n{done.stdout[-6000:]}"
        return done.stdout

    def away(self, *words, **options):
        return self.run(shlex.join(["away", *map(str, words)]), **options)

    def check_out(self):
        """Make the project a git repository, with its dependencies installed and locked."""
        project = self.project
        for folder, source in project.sources.items():
            shutil.copytree(sources.unpacked(source), self.checkout / folder, dirs_exist_ok=True)
        with (self.checkout / ".gitignore").open("a") as file:
            file.write("\n" + "".join(f"{pattern}\n" for pattern in project.ignored))
        self._own_home()
        self.run("git init -q")
        self.run(project.prepare, MIRROR=self._mirror_url)
        self.commit("Import the project")
        self._activate()

    def commit(self, subject):
        self.run(f"git add -A && git commit -q --no-verify -m {shlex.quote(subject)}")

    def stranger(self):
        """Return another user, who has cloned this one's repository and set it up afresh."""
        (self.folder / "stranger").mkdir()
        other = User(self.folder / "stranger", self.project, self._away, self._mirror_url)
        other.checkout.mkdir(parents=True)
        other._own_home()
        other.run(f"git clone -q {self.checkout} .")
        other.run(f"{self.project.prepare}\ngit reset -q --hard", MIRROR=self._mirror_url)
        other._activate()
        return other

    def _activate(self):
        if self.project.active_venv:
            venv = self.home / self.project.active_venv
            self.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{self.env['PATH']}"}

    @contextmanager
    def postgresql(self):
        """Run a server on loopback that only the checkout's `.env` leads to. Yield its port."""
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.write(self.home / "password", DECOY_PASSWORD)
        self.run(f"{programs}/initdb -N -U tester -A scram-sha-256 --pwfile ~/password ~/database")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        self.run(f'{programs}/pg_ctl start -D ~/database -l ~/database.log -o "{options}"')
        try:
            self.write(
                self.checkout / ".env",
                f"PGHOST=127.0.0.1\nPGPORT={port}\nPGDATABASE=postgres\n"
                f"PGUSER=tester\nPGPASSWORD={DECOY_PASSWORD}\n",
            )
            yield port
        finally:
            self.run(f"{programs}/pg_ctl stop -D ~/database -m immediate")

    def _own_home(self):
        if toolchains.IS_ROOT:
            for path in (self.home, *self.home.rglob("*")):
                if path.lstat().st_uid != NOBODY:
                    os.lchown(path, NOBODY, NOBODY)
