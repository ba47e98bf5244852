"""Turns outside bytes into text, and outside text into what is safe to show or store."""

import re
from collections.abc import Sequence

from awayrun.errors import OperatorError

ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]
BOM = "\ufeff"
MAX_NAMED = 5


def decode(data: bytes, path: str) -> str:
    """Return the text with its line endings and without a byte order mark."""
    return decode_exactly(data, path)[0].removeprefix(BOM)


def decode_exactly(data: bytes, path: str) -> tuple[str, str]:
    """Return the text with its byte order mark, and the codec that writes it back."""
    codec = codec_of(data)
    if not codec:
        cause = "is not in UTF-8, UTF-16 with a byte order mark, Shift-JIS or Windows-1252"
        raise OperatorError(f"{cause}; save it as UTF-8", path)
    text = data.decode(codec)
    if "\0" in text:
        raise OperatorError(
            "holds a NUL byte, as a damaged file does or UTF-16 with no byte order mark; "
            "remove it, or save the file as UTF-8",
            path,
            text.count("\n", 0, text.index("\0")) + 1,
        )
    return text, codec


def codec_of(data: bytes) -> str | None:
    try:
        data.decode()
    except UnicodeDecodeError:
        # Loading this costs two interpreter start-ups, and valid UTF-8 needs no guess.
        from charset_normalizer import from_bytes

        # With no threshold, a file of commands and punctuation is not refused as noise.
        match = from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf")).best()
        if match and match.encoding == "utf_16":
            return "utf_16_be" if data[0] == 0xFE else "utf_16_le"
        return match.encoding if match else None
    return "utf_8"


def one_line(text: str, limit: int) -> str:
    """Return the text as one printable line of at most `limit` characters."""
    if not text.isprintable():
        text = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 4]).split())
    return cut(text, limit)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def escape_unprintable(line: str, harmless: str = "") -> str:
    """Escape the characters that are hidden or move the cursor, except the `harmless` ones."""
    if line.isprintable():
        return line
    shown = f"\u00a0\u3000{harmless}"
    return "".join(c if c.isprintable() or c in shown else repr(c)[1:-1] for c in line)


def without_colours(text: str) -> str:
    """Remove the escape sequences that colour a terminal or move its cursor."""
    return re.sub(r"\x1b\[[\d;?]*+[A-Za-z]", "", text)


def storable(text: str) -> str:
    """Replace half surrogate pairs and drop NULs, which JSON can hold but files cannot."""
    return text.encode(errors="replace").decode().replace("\0", "").strip()


def some_of(names: Sequence[str]) -> str:
    """Return the first few names, and how many more there are."""
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
