"""Says whether an edit to a test file only adds tests, in languages read by their brackets.

The answer is no wherever that cannot be told. To support another language, add it to `SYNTAXES`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

Key = tuple[str, ...]

NAME = re.compile(r"[A-Za-z_$][\w$]*")
_WRITES = re.compile(
    r"write_(?:text|bytes)|\bopen\([^)\n]*, *(?:mode=)?['\"][wa]|[wW]riteFile|\bshutil\.|fs::write"
    r"|\bFiles?\.write|file_put_contents|\bunlink|\bos\.(?:[rR]emove|[rR]ename|Create)"
)
_SCRATCH = re.compile(r"(?i)te?mp|isolated")


def writes_to_project(code: str) -> bool:
    return bool(_WRITES.search(code)) and not _SCRATCH.search(code)


class Syntax(NamedTuple):
    """Patterns for one language. All but `literal` see code with its literals blanked."""

    literal: str
    group: str  # The start of a block that holds tests.
    test: str  # The start of a test, or of something else that binds no name.
    binding: str  # The start of a helper or an import. Its groups hold the names that it binds.
    danger: str  # Something in new code that can reach old tests.
    comment: str = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    opener: str = r"[(\[{]"
    closer: str = r"[)\]}]"
    has_globals: bool = True  # A plain assignment may change what other tests see.


_DOUBLE, _SINGLE = r'"(?:\\.|[^"\\])*+"', r"'(?:\\.|[^'\\\n])*+'"
MARKS = r"(?:(?:@[\w.]+(?:\((?:[^()]|\([^()]*\))*\))?|#\[(?:[^\[\]]|\[[^\[\]]*\])*\])\s*)*"
_MODIFIERS = r"(?:(?:public|private|protected|internal|static|final|suspend)\s+)*"
_JAVASCRIPT = Syntax(
    literal=rf"{_DOUBLE}|{_SINGLE}|`(?:\\.|[^`\\])*+`"
    r"|(?:(?<=[(,=:\[!&|?])|(?<=[(,=:\[!&|?] ))/(?:\\.|\[(?:\\.|[^\]\\\n])*+\]|[^/\\\n])++/",
    group=r"(?:describe|context|suite)\b",
    test=r"(?:describe|context|suite|it|test|specify)(?:\.\w+)*\s*[(`]|['\"]_{10}['\"];?$"
    r"|(?:module\.)?exports(?:\.\w+)? =",
    binding=r"import\s+(?:type\s+)?([^'\"]+?)\s*from\b|(?:export\s+)?(?:const|let|var)\s+([^=]+)"
    r"|(?:export\s+)?(?:async\s+)?(?:function|class|type|interface)\s+([\w$]+)",
    danger=r"\bonly\b|\bf(?:it|describe)\b|process\.(?:exit|on|reallyExit)\b|require\.cache"
    r"|\b(?:jest|vi)\.(?:mock|doMock|setMock)\b|expect\.(?:extend|add)|\beval\b|\bReflect\."
    r"|Object\.(?:define|setPrototype|assign\(\w)|\.parent\.|\bchai\.use|\bthis\.\w+ *="
    r"|\A(?![^\0]*[rR]estore)[^\0]*\b(?:spyOn|stub)\(",
)
JVM = Syntax(
    literal=rf'""".*?"""|{_DOUBLE}|{_SINGLE}|`[^`\n]*`',
    group=rf"{MARKS}{_MODIFIERS}(?:inner\s+)?class\b",
    test=rf"(?={MARKS}@(?:\w*Test)\b)|package\s",
    binding=rf"import\s+(?:static\s+)?[\w.]+\.(\w+|\*)|{MARKS}{_MODIFIERS}(?:class|enum|record"
    r"|interface)\s+(\w+)|private\s[^(=]*?(\w+)\s*[(=;]",
    danger=r"System\.(?:exit|setProperty)|\.halt\(|exitProcess|setAccessible|@Override\s+@Test",
)
SYNTAXES = {
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), _JAVASCRIPT),
    **dict.fromkeys(("java", "kt", "groovy"), JVM),
    "go": Syntax(
        literal=rf"{_DOUBLE}|{_SINGLE}|`[^`]*`",
        group=r"import\s*\(",
        test=r"package\s|import\s*\(|(?:import\s+)?(?:[a-z]\w*\s+)?\"_*\"$",
        binding=r"func\s+\(\w*\s*\*?(\w+)|(?:func|type|var|const)\s+(\w+)",
        danger=r"\bfunc\s+(?:TestMain|init|len|cap|panic|recover|append|copy|min|max)\s*[(\[]"
        r"|\b(?:os|syscall)\.Exit|\bflag\.Set|\bunsafe\.|(?m:^\s*(?:import\s+)?[_.]\s+\")"
        r"|(?m:^var\b.*=\s*(?:func\b|[a-z]\w*\())",
    ),
    "rs": Syntax(
        literal=rf'\bb?r(?P<hashes>#*)".*?"(?P=hashes)|{_DOUBLE}'
        r"|'(?:\\.[^'\n]{0,8}|[^'\\])'",
        group=rf"{MARKS}(?:pub\S*\s+)?mod\s+\w+\s*\{{",
        test=rf"(?={MARKS}#\[(?:\w+::)?test\b)|{MARKS}(?:pub\s+)?mod\s+\w+\s*[{{;]",
        binding=rf"{MARKS}(?:pub\S*\s+)?(?:use\s[^;]*?(\w+|\*)\s*;|impl\b[^{{]*\bfor\s+(\w+)"
        r"|(?:(?:async|const)\s+)?(?:fn|struct|enum|const|static|type|trait|impl)\s+(\w+))",
        danger=r"\bexit\s*\(|macro_rules|macro_use|not\(test\)|set_hook|set_var|no_mangle|\bctor\b"
        r"|\b[A-Z_]{2,}(?: =(?![=>])|\.(?:store|set|lock|write)\()",
        has_globals=False,
    ),
    "rb": Syntax(
        literal=rf"<<[~-]?['\"]?(?P<tag>[A-Z_]+)\b.*?\n\s*(?P=tag)\b|{_DOUBLE}|{_SINGLE}",
        comment=r"#[^\n]*|(?m:^=begin\b.*?(?:^=end\b|\Z))",
        opener=r"[(\[{]|\bdo\b|(?m:(?:^|=) *(?:def|class|module|if|unless|case|begin|while)\b)",
        closer=r"[)\]}]|(?<![.:])\bend\b(?!:)",
        group=r"(?:RSpec\.)?(?:describe|context)\b|class\s",
        test=r"(?:RSpec\.)?(?:describe|context|it|specify|test)\b|require(?:_relative)?\b",
        binding=r"def\s+(test_\w+)|class\s+(Test\w+|\w+Test)\s*<",
        danger=r"\b(?:exit|at_exit|abort|focus|fit|fdescribe|fcontext|\w*eval|define_\w*method"
        r"|prepend|const_set|configure)\b|\bdef\s+\w+\.|(?m:^\s+(?:class|module)\s)",
    ),
    "php": Syntax(
        literal=rf"{_DOUBLE}|{_SINGLE}",
        comment=r"(?://|#(?!\[))[^\n]*|/\*.*?(?:\*/|\Z)",
        group=rf"{MARKS}{_MODIFIERS}class\b",
        test=r"<\?php|namespace\s[^{]*;|declare\(|(?:it|test)\(",
        binding=rf"{MARKS}{_MODIFIERS}(?:function\s+(test\w+)|class\s+(\w+Test)\b)"
        r"|use\s[\w\\]*\\(\w+);",
        danger=r"\b(?:exit|die|eval|register_shutdown_function|class_alias|only)\b|::\$\w+\s*=",
    ),
    **dict.fromkeys(
        ("c", "cc", "cpp", "cxx"),
        Syntax(
            literal=rf"{_DOUBLE}|{_SINGLE}",
            group=r"namespace\b",
            test=r"TEST(?:_F|_P|_CASE)?\s*\(|#include\s*<",
            binding=r"(?!)",
            danger=r"#\s*(?:define|undef|if|else|endif|pragma)|[eE]xit\s*\(",
        ),
    ),
}
_LINE_END = r";|(?<=[^\s;])(?=[^\S\n]*\n)"
# A comment that tools obey, such as a build constraint.
_DIRECTIVE = re.compile(r"go:|\+build|@(?:jest|vitest|ts-|test\b|group|requires|depends|dataP)")
_LISTED_IMPORT = re.compile(
    r"((?:import|const|use)\b[^{}()=]*)\{([^{}]*)\}(\s*(?:from\b.*|= require\([^()]*\))?;?)"
)
_ASSIGNED = re.compile(
    r"(?m)(?:^|[{;]|=>|\), *\(?)[ \t]*([A-Za-z_]\w*)((?:\.\w+|\[[^\]\n]*\])*) *=(?![=>])"
)


class _Statement(NamedTuple):
    text: str
    code: str  # The text with its comments and literals blanked, at the same positions.
    start: int
    body: slice  # What lies between its last pair of outer brackets, or its function's.


def blanked(text: str, syntax: Syntax) -> str:
    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if match["comment"] is None:
            return f'"{"_" * (len(found) - 2)}"'
        return re.sub(r"[^\n]", " ", found)

    return re.sub(f"(?P<comment>{syntax.comment})|{syntax.literal}", blank, text, flags=re.DOTALL)


def statements(text: str, code: str, syntax: Syntax) -> Iterator[_Statement]:
    """Yield the outermost statements, each with the annotations and comments before it."""
    tokens = re.compile(f"(?P<open>{syntax.opener})|(?P<close>{syntax.closer})|{_LINE_END}")
    annotations, continuation = re.compile(rf"\s*{MARKS}"), re.compile(r"\s*(?:[{.]|where\b)")
    opened: list[re.Match[str]] = []
    start, body = 0, slice(0, 0)
    for token in tokens.finditer(code + "\n"):
        if token["open"]:
            opened.append(token)
        elif token["close"]:
            if not opened:
                raise ValueError("a bracket is closed but never opened")
            opener = opened.pop()
            if len(opened) < 2 and (opener[0] not in "([" or opener.start() - start >= body.stop):
                body = slice(opener.end() - start, token.start() - start)
        elif not opened and not annotations.fullmatch(code, start, token.end()):
            end = token.end()
            goes_on = code[start:end].rstrip().endswith(("=", ",", "&&", "||", "=>", "+"))
            if token[0] or not (goes_on or continuation.match(code, end)):
                yield _Statement(text[start:end], code[start:end], start, body)
                start, body = end, slice(0, 0)
    if opened or code[start:].strip():
        raise ValueError("a statement never ends")


def _plain_statements(text: str, code: str, syntax: Syntax) -> Iterator[_Statement]:
    """Yield the statements without plain comments around them, and one import for each name."""
    for each in statements(text, code, syntax):
        lead, end = len(each.code) - len(each.code.lstrip()), len(each.code.rstrip())
        if _DIRECTIVE.search(each.text, 0, lead):
            lead = len(each.text) - len(each.text.lstrip())
        if listed := _LISTED_IMPORT.fullmatch(" ".join(each.text[lead:end].split())):
            form = "{}{}{}" if listed[1].startswith("use") else "{}{{{}}}{}"
            for name in filter(None, map(str.strip, listed[2].split(","))):
                line = form.format(listed[1], name, listed[3])
                yield _Statement(line, blanked(line, syntax), 0, slice(0, 0))
        else:
            body = slice(max(each.body.start - lead, 0), max(each.body.stop - lead, 0))
            yield _Statement(each.text[lead:end], each.code[lead:end], 0, body)


def _head(statement: _Statement, syntax: Syntax) -> Key:
    """Return all of a statement's text but the tests that it groups."""
    text, code, _, body = statement
    if re.match(syntax.group, code.lstrip()):
        return text[: body.start], text[body.stop :]
    return (text,)


def _added_statements(
    old: tuple[str, str], new: tuple[str, str], syntax: Syntax
) -> list[_Statement]:
    """Compare two pairs of text and blanked code. ValueError if an old statement is gone."""
    waiting = list(_plain_statements(*old, syntax))[::-1]
    added = []
    for each in _plain_statements(*new, syntax):
        head = _head(each, syntax)
        if not waiting or _head(waiting[-1], syntax) != head:
            added.append(each)
        elif (twin := waiting.pop()).text != each.text:
            added += _added_statements(
                (twin.text[twin.body], twin.code[twin.body]),
                (each.text[each.body], each.code[each.body]),
                syntax,
            )
    if waiting:
        raise ValueError("an old statement is changed or gone")
    return added


def only_adds_blocks(old: str, new: str, syntax: Syntax) -> bool:
    """Say whether `new` is `old` with whole tests, helpers and imports put between statements."""
    old_code = blanked(old, syntax)
    try:
        added = _added_statements((old, old_code), (new, blanked(new, syntax)), syntax)
    except (ValueError, RecursionError):
        return False
    taken = set(NAME.findall(old_code))
    code = "\n".join(each.code for each in added)
    return (
        all(_is_new_block(each, taken, code, syntax) for each in added)
        and not re.search(syntax.danger, code)
        and not writes_to_project("\n".join(each.text for each in added))
        and not (syntax.has_globals and _assigns_outside(code))
    )


def _is_new_block(statement: _Statement, taken: set[str], added: str, syntax: Syntax) -> bool:
    code = statement.code.lstrip()
    if taken and re.search(r"go:build|\+build|-environment|@ts-nocheck", statement.text):
        return False
    if re.match(syntax.test, code):
        return True
    if not (binding := re.match(syntax.binding, code)):
        return False
    bound = " ".join(filter(None, binding.groups()))
    if code.startswith("func ("):  # A method changes its type, so the type has to be new too.
        return f"type {bound} " in added
    if bound == "*":
        return not taken
    return taken.isdisjoint(set(NAME.findall(bound)) - {"as", "type"})


def _assigns_outside(code: str) -> bool:
    """Say whether the code assigns to a variable or a module that it did not make."""
    put_back = set(
        re.findall(r"(?:defer func|Cleanup\(func|finally)[() ]*\{\s*([\w.]+) = \w+\b", code)
    )
    assigned = (match for match in _ASSIGNED.finditer(code) if match[1] + match[2] not in put_back)
    names = {match[1] for match in assigned} - {"_", "module", "exports", "this"}
    if not names:
        return False
    declarations = (
        r"\b(?:var|let|const|mut) +(\w+)|\w[>\]]* +(\w+) *[=;:,)]|([\w, ]{1,80}):="
        r"|[(|]([\w, *.\[\]]{0,200})[)|] *(?:=>|\{|\n)"
    )
    modules = r"(\w+) *= *(?:await +)?(?:require|import)\(|import +(?:\* as )?(\w+)"
    declared, imported = (
        {name for groups in re.findall(pattern, code) for name in NAME.findall(" ".join(groups))}
        for pattern in (declarations, modules)
    )
    return not names <= declared - imported
