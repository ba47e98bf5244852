"""A file system in dictionaries. Paths are absolute, with `/`."""

import errno
from collections.abc import Callable

from awaysim.fakes.agenda import Agenda

USUAL_FREE_BYTES = 100 * 2**30


class Disk:
    """Plain access, with no faults. `MemoryFiles` is one process's view of it."""

    def __init__(self, agenda: Agenda) -> None:
        self.files: dict[str, bytes | bytearray] = {}
        self.folders: dict[str, set[str]] = {"": set()}
        self.changes = 0
        # By path: `changes` at its last change or removal, and the wall time then.
        self.stamps: dict[str, tuple[int, float]] = {}
        self.on_append: dict[str, Callable[[bytes], None]] = {}
        self.on_write: dict[str, Callable[[object], None]] = {}  # Gets the author.
        self.free_bytes = USUAL_FREE_BYTES
        # Faults that are in force or wait for their moment, with the ending of their paths.
        self.faults: list[tuple[str, str]] = []
        self._agenda = agenda

    def read(self, path: str) -> bytes:
        """Empty if there is no such file."""
        return bytes(self.files.get(path, b""))

    def write(self, path: str, data: bytes, author: object = None) -> None:
        """`author` is a Life or a Process; None is the operator."""
        if path not in self.files:
            self._enter(path)
        self.files[path] = data
        self._stamp(path)
        if path in self.on_write:
            self.on_write[path](author)

    def append(self, path: str, data: bytes) -> None:
        content = self.files.get(path)
        if content is None:
            self._enter(path)
        if not isinstance(content, bytearray):
            content = self.files[path] = bytearray(content or b"")
        content += data
        self._stamp(path)
        if path in self.on_append:
            self.on_append[path](data)

    def make_folder(self, path: str) -> bool:
        if path in self.folders or path in self.files:
            return False
        self._enter(path)
        self.folders[path] = set()
        self._stamp(path)
        return True

    def remove(self, path: str) -> None:
        if path in self.folders:
            for name in list(self.folders[path]):
                self.remove(f"{path}/{name}")
            del self.folders[path]
        elif self.files.pop(path, None) is None:
            return
        parent, _, name = path.rpartition("/")
        self.folders[parent].remove(name)
        self._stamp(parent)
        self._stamp(path)

    def texts_under(self, folder: str) -> dict[str, str]:
        """By path from the folder."""
        texts = {}
        for name in sorted(self.folders.get(folder, ())):
            if (path := f"{folder}/{name}") in self.files:
                texts[name] = self.files[path].decode(errors="replace")
            else:
                texts |= {f"{name}/{rest}": text for rest, text in self.texts_under(path).items()}
        return texts

    def _enter(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        if path in self.folders:
            raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
        if parent not in self.folders and not self.make_folder(parent):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
        self.folders[parent].add(name)
        self._stamp(parent)

    def _stamp(self, path: str) -> None:
        self.changes += 1
        self.stamps[path] = self.changes, self._agenda.now + self._agenda.skew
