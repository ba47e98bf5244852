"""Anyone's text, made fit for a log line, a table cell or a terminal."""


def one_line(text: str, limit: int) -> str:
    if not text.isprintable():
        text = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 4]).split())
    return cut(text, limit)


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
