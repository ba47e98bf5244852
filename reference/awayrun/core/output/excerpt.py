"""A bounded excerpt of any amount of text: its start, its end, and a limit from between."""

END_CHARS = 32 * 1024
MAX_MESSAGE_CHARS = 1024
MAX_LOOKS_PER_CUE = 16
# Matching every family against every line would cost far more than reading them.
LIMIT_CUES = ("imit reached", "ve hit your", "ve reached your", " resets ")


class Excerpt:
    def __init__(self) -> None:
        self.is_cut = False
        self._head = ""
        self._limit = ""
        self._tail: list[str] = []
        self._tail_chars = 0

    def add(self, text: str) -> None:
        self._tail.append(text)
        self._tail_chars += len(text)
        if self._tail_chars > 3 * END_CHARS:
            self._cut()

    def text(self) -> str:
        tail = "".join(self._tail)
        if not self.is_cut:
            return tail
        return f"{self._head}\n…\n{self._limit}\n…\n{tail}"

    def _cut(self) -> None:
        text = "".join(self._tail)
        if not self.is_cut:
            self._head = text[:END_CHARS]
            self.is_cut = True
        # A message that straddles the cut is seen whole, because the tail is searched too.
        self._limit = _last_limit(text) or self._limit
        self._tail = [text[-END_CHARS:]]
        self._tail_chars = END_CHARS


def _last_limit(text: str) -> str:
    starts = set()
    for cue in LIMIT_CUES:
        found = len(text)
        for _ in range(MAX_LOOKS_PER_CUE):
            found = text.rfind(cue, 0, found)
            if found < 0:
                break
            found = text.rfind("\n", 0, found) + 1
            starts.add(found)
    if not starts:
        return ""
    from awayrun.core.output.wording import announces_limit

    for start in sorted(starts, reverse=True):
        message = text[start : start + MAX_MESSAGE_CHARS]
        if announces_limit(message.partition("\n")[0]):
            return message
    return ""
