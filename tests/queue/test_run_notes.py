import pytest

from awayrun.night.notes import add_line
from awayrun.system.files import SystemFiles

NOTES = "# 決定\n\n- 請求まわりのコードは、朝まで変更しないこと。"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp932"])
def test_a_line_joins_notes_however_they_were_saved_and_only_once(tmp_path, encoding):
    path = tmp_path / "decisions.md"
    path.write_bytes(NOTES.encode(encoding))
    for _ in range(2):
        add_line(SystemFiles(), str(path), "- Q-01 · done\n")
    assert path.read_bytes().decode() == f"{NOTES}\n- Q-01 · done\n"


def test_a_long_log_is_appended_to_and_not_rewritten(tmp_path):
    path = tmp_path / "log.md"
    path.write_bytes(("··\n" * 40_000).encode())
    before = path.stat().st_ino
    add_line(SystemFiles(), str(path), "last\n")
    assert (path.stat().st_ino, path.read_bytes()[-6:]) == (before, b"\nlast\n")
