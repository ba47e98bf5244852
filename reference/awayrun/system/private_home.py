"""Makes the home folder that sandboxed commands get in place of the user's.

It has a link to each path of the real home folder that they may use, so `~/.rustup` still works.
It also has the tools' settings files, cut down to the settings that say where packages come from,
since the same files hold passwords.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from awayrun.system.files import SystemFiles
from awayrun.system.toolchains import is_in
from awayrun.text.secret_variables import looks_secret

MAVEN_SETTINGS = ".m2/settings.xml"
SETTINGS_FILES = (
    *(".gitconfig", ".config/git/config", ".npmrc", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc"),
    *(".pip/pip.conf", ".config/pip/pip.conf", "Library/Application Support/pip/pip.conf"),
    *(".config/uv/uv.toml", ".config/go/env", "Library/Application Support/go/env"),
    *("Library/Preferences/pnpm/rc", ".config/mise/config.toml", MAVEN_SETTINGS),
)
# With these in place, the error of a tool that cannot make its own folder names that folder.
COMMON_FOLDERS = (".cache", ".config", ".local/share", ".local/state", "Library/Caches")
MAX_FILE_BYTES = 1 << 20

_KEPT_KEY = re.compile(
    r"(?i)name|email|defaultBranch|url|default|explicit|(?:@[\w.-]+:)?registry|npmRegistryServer"
    r"|(?:extra[-_])?index[-_]url|trusted[-_]host|(?:index|prerelease|resolution)(?:-strategy)?"
    r"|exclude-newer|python-preference|native-tls|strict-ssl|legacy-peer-deps|ignore-scripts"
    r"|node-?linker|shamefully-hoist|auto-install-peers|enableGlobalCache|unsafeHttpWhitelist"
    r"|GO(?:PROXY|SUMDB|NOSUMDB|NOPROXY|PRIVATE|INSECURE|FLAGS|TOOLCHAIN|EXPERIMENT)|CGO_ENABLED"
)
_SECTION = re.compile(r"\s*\[.*\]\s*")
_SETTING = re.compile(r"""\s*"?(?P<key>@[\w.-]+:\w+|[\w.-]+)"?\s*[=: ]\s*(?P<value>\S.*?)\s*""")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_MAVEN_SECRETS = re.compile(r"(?s)<!--.*?-->|<(servers|proxies|properties)\b[^>/]*>.*?</\1\s*>")


def make_home(parent: str, users_home: str, usable: Iterable[str]) -> str:
    """Return a home folder in `parent`. `usable` are the paths that the sandbox may read."""
    inner = {path.removeprefix(f"{users_home}/") for path in usable}
    links: list[str] = []
    for path in sorted(path for path in inner if not os.path.isabs(path)):
        if not is_in(path, links):
            links.append(path)
    texts = {
        path: text
        for path in SETTINGS_FILES
        if not is_in(path, links) and (text := _without_secrets(f"{users_home}/{path}"))
    }
    # Other commands may be using an earlier one, so each content gets a folder of its own.
    home = f"{parent}/{hashlib.sha256(ascii((links, texts)).encode()).hexdigest()[:8]}"
    if not os.path.isdir(home):
        files, draft = SystemFiles(), f"{parent}/draft"
        files.remove(draft)
        os.makedirs(draft)
        for path in (path for path in COMMON_FOLDERS if not is_in(path, links)):
            os.makedirs(f"{draft}/{path}")
        for path in links:
            os.makedirs(os.path.dirname(f"{draft}/{path}"), exist_ok=True)
            os.symlink(os.path.realpath(f"{users_home}/{path}"), f"{draft}/{path}")
        for path, text in texts.items():
            files.append(f"{draft}/{path}", text.encode())
        os.rename(draft, home)
    return home


def _without_secrets(path: str) -> str:
    text = ""
    with suppress(OSError):
        data = SystemFiles().read(path, limit=MAX_FILE_BYTES) or b""
        text = _LOGIN_IN_URL.sub("", data.decode("utf-8-sig", errors="replace"))
    if path.endswith(".xml"):
        found = re.search(r"(?s)<settings\b.*</settings>", _MAVEN_SECRETS.sub("", text))
        return found[0] if found else ""
    return "".join(f"{line}\n" for line in _kept_lines(text, is_nested=path.endswith(".yml")))


def _kept_lines(text: str, is_nested: bool) -> Iterator[str]:
    """Yield the known settings that fit on one line, each under the heading of its section."""
    section, is_written = "", True
    for line in text.splitlines():
        if _SECTION.fullmatch(line):
            section, is_written = line.strip(), False
        elif (found := _SETTING.fullmatch(line)) and not (is_nested and line[0].isspace()):
            key, value = found.groups()
            is_whole = all(value.count(a) == value.count(b) for a, b in ("[]", "{}"))
            is_known = _KEPT_KEY.fullmatch(key) or section == "[tools]"  # Those are mise's.
            if is_known and is_whole and not looks_secret("", value):
                yield from () if is_written else [section]
                is_written = True
                yield line.strip()
