"""`log.md`, `decisions.md` and the proposals."""

from collections.abc import Iterable, Sequence

from awayrun.core.config.project import Project
from awayrun.core.policy.notes import proposal
from awayrun.core.text.characters import codec_of, decode
from awayrun.ports.machine import Files

RECENT_BYTES = 65536


def proposals_folder(project: Project) -> str:
    return f"{project.projects_dir}/proposals/open"


def write_proposals(
    files: Files, root: str, project: Project, proposals: Iterable[Sequence[str]], origin: str
) -> None:
    for title, body in proposals:
        name, text = proposal(title, body, origin)
        files.write(f"{root}/{proposals_folder(project)}/{name}", text.encode())


def read_rulings(files: Files, path: str) -> str:
    """`decisions.md` without its title."""
    data = files.read(path)
    text = decode(data, path) if data else ""
    return (text.partition("\n")[2] if text.startswith("# ") else text).strip()


def add_line(files: Files, path: str, line: str) -> None:
    """Once, even if a crash makes us come here twice."""
    data, recent = line.encode(), files.read(path, -RECENT_BYTES) or b""
    if data in recent:
        return
    whole_lines = recent.partition(b"\n")[2] if len(recent) == RECENT_BYTES else recent
    if b"\0" not in recent and codec_of(whole_lines) == "utf_8":
        files.append(path, data if recent[-1:] in b"\n" else b"\n" + data)
        return
    # The operator's editor may have saved it in another encoding, which ours must not join.
    text = decode(files.read(path) or b"", path)
    files.write(path, text.removesuffix("\n").encode() + b"\n" + data)
