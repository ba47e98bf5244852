"""Looks through a candidate for what must not land, and for source that git would leave behind."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from awayrun.config.settings import Settings
from awayrun.night.verdict import outside_scope
from awayrun.ports import Candidate, Files, NewFile, Workspace
from awayrun.text.secrets import Found, Secrets

MAX_FILE_BYTES = 5_000_000
MAX_CHANGE_BYTES = 100_000_000
MAX_REASONS = 20
MAX_COPIED_BYTES_READ = 1 << 16
MAX_IGNORED_SOURCES = 30

_DEPENDENCY_FOLDER = re.compile(
    r"(?:^|/)(?:node_modules|bower_components|\.?venv|site-packages|\.tox|\.pnpm-store|\.gradle"
    r"|vendor/bundle|target/(?:debug|release))/"
)
_FIXTURE = re.compile(
    r"(?i)(?:^|[/_.-])(?:tests?|specs?|fixtures?|testdata|snapshots?|mocks?|cassettes)(?:$|[/_.-])"
)
_LOCK_FILE = re.compile(r"(?:[.-]lock(?:b|file|\.json|\.ya?ml)?|go\.sum|shrinkwrap\.json)$")
_PLACEHOLDER = re.compile(r"(?i)example|x{6}|your[_-]|placeholder")
_MADE_UP = re.compile(r"(?i)fake|dummy|test|0123|1234|abcd|(.)\1{4}")
_SOURCE = re.compile(
    r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|swift|[ch]|[ch]pp|cc|sh|sql|vue|svelte)$"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:\.[^/]+|dist|build|_build|out|target|coverage|htmlcov|tmp|temp|obj|vendor|venv"
    r"|node_modules|site-packages|gen|generated|[^/]*\.egg-info)/|_version\.py$|\.min\.js$"
)


def known_secrets(settings: Settings, variables: Mapping[str, str], files: Files) -> Secrets:
    """Return the secrets among these variables, in `away.env` and in the copied files."""
    copies = files.matching(f"{settings.scratch}/copies", "**/*")
    texts = (files.read(path, 0, MAX_COPIED_BYTES_READ) or b"" for path in copies)
    return Secrets({**variables, **settings.exported}, (t.decode(errors="replace") for t in texts))


def forbidden(
    workspace: Workspace, candidate: Candidate, secrets: Secrets, allowed: Sequence[str]
) -> list[str]:
    """Return a clause for each thing in the candidate that must not land, quoting no secret."""
    paths = [path for status, path in candidate.changes if status != "D"]
    paths = outside_scope(paths, allowed) if allowed else paths
    if reasons := list(_forbidden_folders(workspace, candidate, paths)):
        return reasons[:MAX_REASONS]
    files = workspace.new_files(candidate, paths, MAX_CHANGE_BYTES) if paths else []
    for file in files:
        reasons += _forbidden_in(file, workspace, candidate.base, secrets)
        if len(reasons) >= MAX_REASONS:
            break
    if not reasons and (size := sum(file.size for file in files)) > MAX_CHANGE_BYTES:
        return [f"its files hold {size / 1e6:.0f} MB in all"]
    return reasons


def _forbidden_folders(
    workspace: Workspace, candidate: Candidate, paths: Sequence[str]
) -> Iterator[str]:
    added = {path for status, path in candidate.changes if status == "A"}.intersection(paths)
    folders = {path[: found.end()] for path in added if (found := _DEPENDENCY_FOLDER.search(path))}
    folders |= {path.removesuffix("pyvenv.cfg") for path in added if path.endswith("/pyvenv.cfg")}
    for folder in sorted(folders):
        # A project may keep such a folder on purpose, or a small one for its tests.
        if not _FIXTURE.search(folder) and workspace.read(candidate.base, f"{folder}*") is None:
            yield f"{folder} is a folder of installed dependencies"
    changed = {path for _, path in candidate.changes}
    parents = {path[: found.start()] for path in added for found in re.finditer("/", path)}
    if ".gitmodules" in changed or parents & changed:
        commits = (candidate.base, candidate.commit)
        listed = b"\n".join(workspace.read_file(each, ".gitmodules") or b"" for each in commits)
        submodules = re.findall(
            r"(?m)^\s*path\s*=\s*\"?(.+?)\"?\s*$", listed.decode(errors="replace")
        )
        for folder in sorted(parents.intersection(submodules)):
            yield f"{folder} is a submodule, and its files were added as plain ones"


def _forbidden_in(file: NewFile, workspace: Workspace, base: str, secrets: Secrets) -> list[str]:
    path, text = file.path, file.content.decode(errors="replace")
    if file.is_link:
        return [f"{path} is a link out of the repository"] if _leads_out(path, text) else []
    is_lock = bool(_LOCK_FILE.search(path))
    is_large = file.size > MAX_FILE_BYTES and not is_lock
    if is_large and len(workspace.read_file(base, path) or b"") <= MAX_FILE_BYTES:
        return [f"{path} is very large ({file.size / 1e6:.0f} MB)"]
    seen = set()
    for found in secrets.find(text):
        secret = text[found.start : found.end]
        if secret in seen or _is_harmless(found, secret, path, is_lock):
            continue
        seen.add(secret)
        # What the repository holds already, such as a sample key that was moved, is no new leak.
        lines = secret.splitlines()  # The first lines of a key are those of any other key.
        if not workspace.holds(base, lines[len(lines) * 2 // 3]):
            line = text.count("\n", 0, found.start) + 1
            return [f"{path}:{line} holds {found.kind}"]
    return []


def _is_harmless(found: Found, secret: str, path: str, is_lock: bool) -> bool:
    if found.kind == "the value of one of your secrets":
        return False
    is_fixture = bool(_FIXTURE.search(path))
    if found.kind == "a token":
        return bool(_PLACEHOLDER.search(secret) or (is_fixture and _MADE_UP.search(secret)))
    # Tests make keys of their own. A web token in documentation is nearly always a sample.
    return is_fixture or is_lock or (found.kind == "a web token" and path.endswith((".md", ".rst")))


def _leads_out(path: str, target: str) -> bool:
    # After a name, `..` may pass through another link, and so end anywhere.
    if re.match(r"[/\\]|[A-Za-z]:", target) or re.search(r"[^./][^/]*/\.\.(?:/|$)", target):
        return True
    resolved = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    return resolved.partition("/")[0] in ("..", ".git")


def ignored_source(workspace: Workspace, lane: int, commit: str) -> list[str]:
    """Return the files of source that an agent left in a lane, and that an ignore rule matches."""
    found = [p for p in workspace.set_aside(lane) if _SOURCE.search(p) and not _GENERATED.search(p)]
    if len(found) > MAX_IGNORED_SOURCES:
        return []  # So many files come from a tool, and not from the agent.

    def is_compiled(path: str) -> bool:
        stem = posixpath.basename(path).partition(".")[0]
        origins = (f"*{stem}.{ending}" for ending in ("ts", "tsx", "mts", "pyx", "coffee"))
        is_output = path.endswith((".js", ".mjs", ".cjs", ".d.ts", ".c"))
        return is_output and any(workspace.read(commit, each) is not None for each in origins)

    return [path for path in found if not is_compiled(path)]
