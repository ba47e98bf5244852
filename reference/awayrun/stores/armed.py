"""The nights that have been armed on this machine, so that `away health` can look after them."""

from hashlib import sha256

from awayrun.ports.machine import Files
from awayrun.stores.layout import ARMED_FOLDER


class ArmedNights:
    """One file per night, named after its `away.env`, so that no lock is needed."""

    def __init__(self, home: str, files: Files) -> None:
        self._folder = f"{home}/{ARMED_FOLDER}"
        self._files = files

    def remember(self, env_path: str) -> None:
        self._files.write(self._entry(env_path), _encode(env_path))

    def forget(self, env_path: str) -> None:
        self._files.remove(self._entry(env_path))

    def list(self) -> list[str]:
        names = self._files.names(self._folder)
        entries = (self._files.read(f"{self._folder}/{name}") for name in names if name[0] != ".")
        return sorted(entry.decode(errors="surrogateescape") for entry in entries if entry)

    def _entry(self, env_path: str) -> str:
        return f"{self._folder}/{sha256(_encode(env_path)).hexdigest()[:16]}"


def _encode(path: str) -> bytes:
    return path.encode(errors="surrogateescape")
