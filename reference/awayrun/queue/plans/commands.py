"""Finds the commands that a plan gives as checks, and tells them from prose and other code."""

import re
from collections.abc import Iterator, Sequence

from awayrun.queue.plans.wording import FIELD, prose_of
from awayrun.text.markdown import classify, code_of, split_code

CHECK_NAME = re.compile(
    r"(?:verify|verification|validate|validation)(?: with| by)?|check"
    r"|(?:verify|verification|validation|test|check) ?commands?",
    re.I,
)
INLINE_CHECK = re.compile(r"[.;,(—–-] ?[*_]*verify[*_]*:[*_]* *", re.I)
RUNNER = re.compile(
    r"(?:(?:ba|z)?sh|pwsh|make|just|npm|npx|pnpm|yarn|bunx?|deno|node|tsc|eslint|jest|vitest|go"
    r"|python[\d.]*|pytest|tox|nox|uv|poetry|ruff|mypy|cargo|mvn|gradle|dotnet|bundle|rake|rspec"
    r"|mix|swift|flutter|dart|composer|phpunit|ctest|golangci-lint|true|\./[\w./-]+|[\w./-]+\.sh)"
    r"(?!\S)"
)
PROGRAM = re.compile(r"(?:! |\(|[A-Z_]+=\S* )*(?:[a-z.][\w./+-]*|\[) +[^\s=:({]")
# A command with a blank to fill in, or one that never ends, can prove nothing.
UNUSABLE = re.compile(
    r"<[A-Za-z][\w -]*>|\s\.\.\.(?!\S)|…|--watch(?!\S)|\b(?:runserver|uvicorn)\b"
    r"|\b(?:npm|pnpm|yarn|bun|make|flask)(?: run)? (?:dev|start|serve|watch|preview)(?!\S)"
)
PROSE_WORD = re.compile(
    r"(?<!\S)(?:the|an?|is|are|and|or|to|that|sure|should|must|shows?|returns?|with|in|then|fails?"
    r"|works?|prints?|outputs?)(?!\S)|[,(→]|\w\.$"
)
# After a command, any other words may say that it should fail, or print nothing.
SUCCEEDS = re.compile(
    r"\W*(?:(?:all|both|should|must|still|tests?) )*(?:pass(?:es|ed)?|succeeds?|(?:is )?green"
    r"|(?:is )?clean|exits? (?:with )?(?:code )?0|\d+ passed)\b.*|\W*",
    re.I,
)
JOINER = re.compile(r"\s*+(?:pass(?:es)?)?[\s,;]*+(?:and|then|and then|&&|\+)?\s*+")
BULLET = re.compile(r"(?:[-*+]|\d+[.)])\s+(?:\[.?\]\s+)?")


def check_in(lines: Sequence[str]) -> str:
    """Return the command of these lines' `Verify:` fields, or "" if they have none."""
    commands: list[str] = []
    for index, (kind, text) in enumerate(classify(lines)):
        if kind != "text" or not (":" in text or "：" in text):
            continue
        field = FIELD.match(text)
        if field and CHECK_NAME.fullmatch(field["name"]):
            value = field["value"]
            commands += commands_in(value) if value else listed(_block_under(lines, index))
        elif inline := INLINE_CHECK.search(prose_of(text)):
            commands += commands_in(text[inline.end() :])
    return joined(commands)


def is_check_field(text: str) -> bool:
    field = FIELD.match(text)
    return bool(field and CHECK_NAME.fullmatch(field["name"]))


def commands_in(text: str, may_explain: bool = False) -> list[str]:
    """Return the commands that the text consists of. With `may_explain`, a remark may follow."""
    parts = split_code(re.sub(r"(?i)^run:? +(?=`)", "", text.strip()))
    if len(parts) == 1:
        bare = re.sub(r" (?:passes|succeeds)\.?$", "", parts[0])
        is_shell = RUNNER.match(bare) and not PROSE_WORD.search(bare) and "`" not in bare
        return [bare] if is_shell and not UNUSABLE.search(bare) else []
    is_explained = may_explain and re.match(r"\s*[-–—:(#]", parts[-1])
    if parts[0] or not (is_explained or SUCCEEDS.fullmatch(parts[-1])):
        return []
    commands = [code_of(span).strip() for span in parts[1::2]]
    is_a_list = all(map(JOINER.fullmatch, parts[2:-1:2]))
    return commands if is_a_list and all(map(is_command, commands)) else []


def listed(lines: Sequence[str], may_explain: bool = False) -> list[str]:
    """Return the commands in a list of them, and in fenced shell scripts."""
    commands: list[str] = []
    script: list[str] = []
    is_shell = False
    for kind, text in classify(lines):
        if kind == "opening":
            script = []
            is_shell = text.lstrip("`~ ") in ("", "sh", "bash", "zsh", "shell", "console")
        elif kind == "code":
            script.append(text)
        elif kind == "closing" and is_shell:
            commands += _script(script)
        elif kind == "text":
            text = text[bullet.end() :] if (bullet := BULLET.match(text)) else text
            field = FIELD.match(text) if may_explain else None
            commands += commands_in(field["value"] if field else text, may_explain)
    return commands


def joined(commands: Sequence[str]) -> str:
    """Return one shell line that passes only if each command does."""
    commands = list(dict.fromkeys(commands))
    if len(commands) == 1:
        return commands[0]
    return " && ".join(f"({c})" if re.search(r"\bcd |[;|]", c) else c for c in commands)


def is_command(code: str) -> bool:
    return bool(RUNNER.match(code) or PROGRAM.match(code)) and not UNUSABLE.search(code)


def _script(lines: list[str]) -> Iterator[str]:
    """Yield a script as one line, unless it is more than a list of commands."""
    lines = "\n".join(lines).replace("\\\n", "").split("\n")
    lines = [line[2:] for line in lines if line.startswith("$ ")] or lines
    lines = [re.sub(r"(?:^|\s)#[^'\"]*$|^#.*", "", line).strip() for line in lines]
    commands = list(filter(None, lines))
    is_plain = not any(re.search(r"^(?:if|for|while|case) |<<|&$|\s#", c) for c in commands)
    if commands and is_plain and all(map(is_command, commands)):
        # A `cd` holds for the lines after it, so it gets no brackets.
        yield " && ".join(
            f"({c})" if commands[1:] and re.search("[;|]", c) else c for c in commands
        )


def _block_under(lines: Sequence[str], index: int) -> list[str]:
    """Return the list or fence that follows a label."""
    indent, block = indent_of(lines[index]), list[str]()
    is_listed = BULLET.match(lines[index].strip())
    following = (lines[later] for later in range(index + 1, len(lines)))
    for number, (kind, text) in enumerate(classify(following), index + 1):
        is_inside = indent_of(lines[number]) > indent or (not is_listed and BULLET.match(text))
        if kind == "text" and text and not is_inside:
            break
        block.append(text)
    return block


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
