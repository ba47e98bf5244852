"""Anyone's text, made fit for a log line, a table cell or a terminal."""


def one_line(text: str, limit: int) -> str:
    if not text.isprintable():
        text = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 4]).split())
    return cut(text, limit)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def spelled_out(line: str, harmless: str = "") -> str:
    """With escapes for what could move the cursor or hide, but for the `harmless` characters."""
    if line.isprintable():
        return line
    shown = f"\u00a0\u3000{harmless}"
    return "".join(c if c.isprintable() or c in shown else repr(c)[1:-1] for c in line)


def storable(text: str) -> str:
    """JSON can spell half a surrogate pair or a NUL, which no file or command line can hold."""
    return text.encode(errors="replace").decode().replace("\0", "").strip()
