"""Finds the user's toolchains, so that a sandbox can read them and nothing else around them.

They are found from PATH, from the variables that name them, and from their usual places. A folder
such as `~/.cargo` or `~/.local` holds credentials beside its programs, so only parts of it count.
"""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import awayrun

# Each entry is a variable that may name a folder, its usual place, and the parts that are needed.
PLACES = (
    ("PYENV_ROOT", ".pyenv", ""),
    ("", ".python-version", ""),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ""),
    ("", ".local/lib", "python*"),
    ("", "Library/Python", ""),
    ("", ".conda", "envs"),
    ("RUSTUP_HOME", ".rustup", ""),
    ("CARGO_HOME", ".cargo", "bin registry git"),
    ("GOPATH", "go", "bin pkg/mod"),
    ("", "sdk", "go1*"),
    ("GOENV_ROOT", ".goenv", ""),
    ("NVM_DIR", ".nvm", "versions alias nvm.sh nvm-exec"),
    ("VOLTA_HOME", ".volta", "bin tools layout*"),
    ("FNM_DIR", ".local/share/fnm", "node-versions aliases"),
    ("NODENV_ROOT", ".nodenv", ""),
    ("COREPACK_HOME", ".cache/node/corepack", ""),
    ("BUN_INSTALL", ".bun", "bin install"),
    ("ASDF_DATA_DIR", ".asdf", ""),
    ("", ".tool-versions", ""),
    ("MISE_DATA_DIR", ".local/share/mise", ""),
    ("SDKMAN_DIR", ".sdkman", "candidates"),
    ("", ".jenv", ""),
    ("", ".jdks", ""),
    ("", "Library/Java/JavaVirtualMachines", ""),
    ("MAVEN_USER_HOME", ".m2", "repository wrapper toolchains.xml"),
    ("GRADLE_USER_HOME", ".gradle", "caches/modules-* jdks wrapper"),
    ("RBENV_ROOT", ".rbenv", ""),
    ("", ".rvm", "rubies gems"),
    ("", ".gem", "ruby"),
    ("", ".local/share/gem", "ruby"),
    ("", ".nuget", "packages"),
    ("PUB_CACHE", ".pub-cache", "hosted git"),
    ("", ".ghcup", ""),
    ("", ".elan", ""),
    ("", ".nix-profile", ""),
    ("", ".config/git", "ignore attributes"),
    # Tests download these browsers, and the tools keep nothing else there.
    ("XDG_CACHE_HOME", ".cache", "ms-playwright puppeteer Cypress selenium electron prisma"),
    ("XDG_CACHE_HOME", ".cache", "node node-gyp pnpm"),
    ("", "Library/Caches", "ms-playwright Cypress electron node-gyp pnpm"),
)
# These variables name toolchains, libraries or certificates, one or several.
PATH_VARIABLES = re.compile(
    r"(?:JAVA|JDK|GRAALVM|M2|MAVEN|GRADLE|ANDROID|ANDROID_NDK|CUDA|GEM)_HOME|ASDF_DIR"
    r"|GOROOT|GOMODCACHE|(?:DOTNET|FLUTTER|ANDROID_SDK)_ROOT|CONDA_PREFIX|VIRTUAL_ENV|PERL5LIB"
    r"|(?:PYTHON|CLASS|C|NODE_|GEM_|(?:LD_|DYLD_)?LIBRARY_|PKG_CONFIG_|PLAYWRIGHT_BROWSERS_)PATH"
    r"|(?:NIX_)?SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT|CARGO_HTTP_CAINFO"
)
# A folder that holds one of these is an installation, and is needed whole.
INSTALLATION_MARKS = (
    *("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "include/node", "pkg/tool", "lib/rustlib"),
    *("lib/modules", "boot/plexus-*", "lib/gradle-*", "lib/ruby", "Cellar", "bin/cache/dart-sdk"),
)
PROGRAM_FOLDERS = ("bin", "sbin", "condabin")
BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "share")
SHEBANG_BYTES = 512
MAX_LINKS = 40
MAX_POINTER_BYTES = 1 << 16


def named_places(env: Mapping[str, str], home: str) -> Iterator[str]:
    """Yield what is in the usual places, and what the variables name."""
    for variable, usual, parts in PLACES:
        folders = {f"{home}/{usual}", *env.get(variable, "").split(os.pathsep)}
        for folder in filter(os.path.lexists, folders):
            for part in parts.split() or [""]:
                yield from glob.glob(f"{glob.escape(folder)}/{part}".rstrip("/"))
    for name in filter(PATH_VARIABLES.fullmatch, env):
        yield from env[name].split(os.pathsep)


class Programs:
    """Finds what programs need in order to run."""

    def __init__(self, is_hidden: Callable[[str], bool], home: str, private: Sequence[str]) -> None:
        """`home` and the `private` folders, such as the checkout, are real paths."""
        self._is_hidden, self._home, self._private = is_hidden, home, private
        self._seen: set[str] = set()

    def on_path(self, folder: str) -> Iterator[str]:
        """Yield a folder of PATH, and the installations that its programs link to or start."""
        is_hidden = self._is_hidden(os.path.realpath(folder))
        if not self._is_shared(folder):
            yield folder
            yield from self._around(os.path.realpath(folder))
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if is_hidden or entry.is_symlink():
                    yield from self.program(entry.path)

    def program(self, path: str) -> Iterator[str]:
        real = os.path.realpath(path)
        if not (self._is_hidden(real) and os.path.isfile(real) and os.access(real, os.X_OK)):
            return
        yield path
        if real in self._seen:
            return
        self._seen.add(real)
        modules, found, _ = real.partition("/node_modules/")
        if found:
            yield f"{modules}/node_modules"
        yield from self._around(os.path.dirname(real))
        # pip starts a script with its Python in the first line, or else in the second.
        for interpreter in re.findall(r"""(?m)^(?:#! ?|'''exec' ["']?)(/[^\s"']+)""", _start(real)):
            yield from self._around(os.path.dirname(interpreter))
            yield from self.program(interpreter)

    def python_environment(self, prefix: str) -> Iterator[str]:
        """Yield what a virtual environment uses outside itself: its Python and shared packages."""
        python = f"{prefix}/bin/python"
        for _ in range(MAX_LINKS):  # A lane's own links may change later, so they are followed now.
            if is_in(python, [prefix]) and os.path.islink(python):
                python = os.path.normpath(os.path.join(prefix, "bin", os.readlink(python)))
        yield from self.program(python)
        site, paths = f"{glob.escape(prefix)}/lib/*/site-packages", []
        for file in glob.glob(f"{site}/*.pth"):
            for folder in re.findall(r"(?m)^/.*", _start(file, MAX_POINTER_BYTES)):
                paths += _importable(folder)
        for file in glob.glob(f"{site}/_*editable*.py"):
            for path in re.findall(r"""['"](/[^'"\n]+)""", _start(file, MAX_POINTER_BYTES)):
                paths += path, f"{path}.py"
        yield from (path for path in paths if not is_in(os.path.realpath(path), self._private))

    def own(self) -> Iterator[str]:
        """Yield what awayrun needs, since a set-up and the gateway run parts of it in a sandbox."""
        yield from (sys.prefix, sys.base_prefix, *awayrun.__path__)
        yield from self.program(sys.executable)
        yield from self.python_environment(sys.prefix)

    def _around(self, folder: str) -> Iterator[str]:
        """Yield the parts of the installation that a folder of programs belongs to."""
        prefix, name = os.path.split(folder)
        if name not in PROGRAM_FOLDERS or folder in self._seen or not self._is_hidden(folder):
            return
        self._seen.add(folder)
        yield folder
        if self._is_shared(prefix):
            yield from (f"{prefix}/{each}" for each in BESIDE_PROGRAMS if each != "share")
        elif any(glob.glob(f"{glob.escape(prefix)}/{mark}") for mark in INSTALLATION_MARKS):
            yield prefix
            yield from self.python_environment(prefix)
        else:
            yield from (f"{prefix}/{each}" for each in BESIDE_PROGRAMS)

    def _is_shared(self, folder: str) -> bool:
        """Return whether a folder holds much besides programs, as the home folder does."""
        is_common = os.path.basename(folder) in (".local", ".config", "tmp")
        return is_common or holds_any(folder, [self._home, *self._private])


def is_in(path: str, folders: Iterable[str]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder.rstrip('/')}/" for folder in folders))


def holds_any(folder: str, paths: Iterable[str]) -> bool:
    real = [os.path.realpath(folder)]
    return any(is_in(path, real) for path in paths)


def _importable(folder: str) -> list[str]:
    """Return the packages in a folder of Python's path, which may be another project's checkout."""
    if folder.endswith("-packages"):
        return [folder]
    packages = glob.glob(f"{glob.escape(folder)}/*/__init__.py")
    metadata = glob.glob(f"{glob.escape(folder)}/*.egg-info")
    return [*map(os.path.dirname, packages), *glob.glob(f"{glob.escape(folder)}/*.py"), *metadata]


def _start(path: str, size: int = SHEBANG_BYTES) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read(size).partition(b"\0")[0])
    return ""
