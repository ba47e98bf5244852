"""A text file as lines, of which a few change while all other bytes stay."""

import io
from functools import cached_property

from awayrun.core.text.decoding import BOM, codec_of, decode_exactly


class Lines:
    def __init__(self, data: bytes, path: str) -> None:
        text, self.codec = decode_exactly(data, path)
        self._bom = BOM.encode(self.codec) if text.startswith(BOM) else b""
        self._data: bytes | None = data
        self.size = len(data)
        # With their endings. `str.splitlines` would also split at form feeds and the like.
        self.texts = io.StringIO(text.removeprefix(BOM), newline="").readlines()
        self._newline = (self.texts and _ending(self.texts[0])) or "\n"

    @cached_property
    def _bytes(self) -> list[bytes]:
        if self.codec.startswith("utf_16"):
            return [text.encode(self.codec) for text in self.texts]
        assert self._data is not None, "every edit reads the bytes before it drops them"
        return self._data.removeprefix(self._bom).splitlines(keepends=True)

    def __getitem__(self, index: int) -> str:
        return self.texts[index].rstrip("\r\n")

    def __setitem__(self, index: int, text: str) -> None:
        self._put(index, text + _ending(self.texts[index]))

    def splice(self, start: int, stop: int, texts: list[str]) -> None:
        """Put whole lines in the place of those from `start` up to `stop`."""
        if start and not _ending(self.texts[start - 1]):
            self._put(start - 1, self.texts[start - 1] + self._newline)
        ended = [text + self._newline for text in texts]
        encoded = [text.encode(self.codec) for text in ended]
        self.size += sum(map(len, encoded)) - sum(map(len, self._bytes[start:stop]))
        self._bytes[start:stop] = encoded
        self.texts[start:stop] = ended
        self._data = None
        for seam in (start, start + len(texts)):
            # In a file of mixed endings, a CR and a blank line's LF would become one CRLF.
            if seam and self.texts[seam : seam + 1] == ["\n"] and self.texts[seam - 1][-1] == "\r":
                self._put(seam, "\r\n")

    def can_hold(self, text: str) -> bool:
        """Whether `text` would be read back from this file as itself."""
        if text.isascii() or self.codec.startswith("utf"):
            return True
        encoded = text.encode(self.codec, "replace")
        # A legacy encoding is a guess, which odd characters could sway.
        return (
            encoded.decode(self.codec) == text and codec_of(self.to_bytes() + encoded) == self.codec
        )

    def to_bytes(self) -> bytes:
        if self._data is None:
            self._data = self._bom + b"".join(self._bytes)
        return self._data

    def _put(self, index: int, text: str) -> None:
        old_text, old = self.texts[index], self._bytes[index]
        new = text.encode(self.codec)
        if self.codec == "cp932" and old_text.encode(self.codec) != old:
            # Shift-JIS has two codes for some characters: keep the ones that the line used.
            source = io.BytesIO(old)
            codes = {char: source.read(len(char.encode(self.codec))) for char in old_text}
            new = b"".join(codes.get(char) or char.encode(self.codec) for char in text)
        self.texts[index], self._bytes[index] = text, new
        self.size += len(new) - len(old)
        self._data = None


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
