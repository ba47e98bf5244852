"""`log.md`, `decisions.md` and the proposals."""

from awayrun.core.project import Project
from awayrun.core.text import decode
from awayrun.ports.machine import Files

RECENT_BYTES = 65536


def proposals_folder(project: Project) -> str:
    return f"{project.projects_dir}/proposals/open"


def add_line(files: Files, path: str, line: str) -> None:
    """Once, even if a crash makes us come here twice."""
    data, recent = line.encode(), files.read(path, -RECENT_BYTES) or b""
    if data in recent:
        return
    if recent.isascii() and b"\0" not in recent:
        files.append(path, data if recent[-1:] in b"\n" else b"\n" + data)
        return
    # The operator's editor may have saved it in another encoding, which ours must not join.
    text = decode(files.read(path) or b"", path)
    files.write(path, text.removesuffix("\n").encode() + b"\n" + data)
