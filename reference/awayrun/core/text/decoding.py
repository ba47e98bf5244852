"""Bytes that people bring, as text."""

from awayrun.errors import OperatorError

ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]
BOM = "\ufeff"


def decode(data: bytes, path: str) -> str:
    """Line endings are kept, a byte order mark is not."""
    return decode_exactly(data, path)[0].removeprefix(BOM)


def decode_exactly(data: bytes, path: str) -> tuple[str, str]:
    """The text with its byte order mark, and the codec that writes it back."""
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
