"""Reads an edit to a file that decides a check.

The `only_adds_*` functions say whether an edit leaves every old test as it was. They answer no
when they cannot tell.

The `graft_*` functions serve files that hold both product and deciders. Each returns `base` with
the deciding part of `donor`, which is `base` itself if the two agree on that part. Each raises
ValueError for a file that it cannot read.
"""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from xml.dom import minidom
from xml.parsers.expat import ExpatError

Key = tuple[str, ...]

_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_WRITES = re.compile(
    r"write_(?:text|bytes)|\bopen\([^)\n]*, *(?:mode=)?['\"][wa]|[wW]riteFile|\bshutil\.|fs::write"
    r"|\bFiles?\.write|file_put_contents|\bunlink|\bos\.(?:[rR]emove|[rR]ename|Create)"
)
_SCRATCH = re.compile(r"(?i)te?mp|isolated")


def _writes_to_project(code: str) -> bool:
    return bool(_WRITES.search(code)) and not _SCRATCH.search(code)


# Python tests

_PYTHON_HOOK = re.compile(
    r"(?i)(?:async)?(?:set_?up|tear_?down)(?:_?(?:module|class|function|method))?"
    r"|load_tests|pytest_(?!asyncio|mock)\w+|pytestmark|collect_ignore\w*|__(?!all__)\w+__"
)
_PYTEST_FIXTURES = re.compile(
    r"cache|cap(?:sys|fd|log)\w*|monkeypatch|mocker|recwarn|request|tmp_?(?:path|dir)(?:_factory)?"
    r"|doctest_namespace|event_loop\w*|anyio_backend|subtests|benchmark|snapshot"
)
_PYTHON_REACHES_OUT = re.compile(
    r"(?<![\w.])(?:setattr|delattr|exec|eval|globals|vars|__import__)\(|\bsys\.(?:modules|set\w+)"
    r"|\b(?:_exit|atexit|MonkeyPatch\(|__dict__|__code__|__globals__|__setattr__|_outcome)"
    r"|\bshouldStop|\bdef (?:run|__call__)\(self, result"
    r"|\bpytest\.exit|\brequest\.(?:session|config|node)|\bpatch\b[^\0]*\.(?:start|__enter__)\("
)
_MUTATORS = re.compile(r"append|extend|insert|update|clear|pop|remove|setdefault|add|__setitem__")
_ENDS_IMPORT = re.compile(r"(?:pytest\.|sys\.)?(?:skip|importorskip|xfail|exit|quit)|[\w.]*main")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def only_adds_python(
    old: str, new: str, outer_fixtures: Callable[[], str], is_conftest: bool
) -> bool:
    """Say whether `new` is `old` with new tests, helpers and fixtures that no old test can meet.

    `outer_fixtures` gives the text of the conftest.py files whose fixtures this file may override.
    """
    try:
        old_tree, new_tree = _parse(old), _parse(new)
        added = _added_python(old_tree.body, new_tree.body, None)
        if added is None:
            return False
        if not old_tree.body and not is_conftest:
            added = [(node, None) for node, _ in added if not _is_for_own_file(node)]
        elif not _uses_its_imports([node for node, _ in added]):
            return False
        shared, taken = _shared_names(new_tree), _python_names(old_tree)
        defined = {node.name for node, _ in added if isinstance(node, _Function)}
        classes = {node.name: node for node in old_tree.body if isinstance(node, ast.ClassDef)}
        return all(
            _is_new_member(node, owner, classes)
            if owner
            else _is_new_global(node, taken, outer_fixtures)
            for node, owner in added
        ) and not any(_has_effects(node, shared, defined) for node, _ in added)
    except (ValueError, RecursionError):
        return False


def _is_for_own_file(node: ast.stmt) -> bool:
    """Say whether it is a usual statement that reaches no further than the file's own tests."""
    usual = r"from \S+ import \*|if __name__ == '__main__':(?:\n {4}.*)+"
    code = ast.unparse(node)
    if code.startswith("pytestmark = "):
        return not _has_effects(node, set(), set())
    return bool(re.fullmatch(usual, code))


def _uses_its_imports(added: list[ast.stmt]) -> bool:
    """Say whether each new name is used. One that is not may be a fixture that applies itself."""
    imports = [node.names[0] for node in added if isinstance(node, ast.ImportFrom | ast.Import)]
    used = {each.id for node in added for each in ast.walk(node) if isinstance(each, ast.Name)}
    names = {(each.asname or each.name).partition(".")[0] for each in imports}
    return names - {"annotations"} <= used


def _parse(text: str) -> ast.Module:
    try:
        # As bytes, so that a coding comment means what it means to the interpreter.
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.encode(errors="surrogateescape"))
    except (SyntaxError, MemoryError) as error:
        raise ValueError(error) from None


def _single_statements(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield the statements without docstrings, and with one import for each imported name."""
    for node in body:
        match node:
            case ast.Import(names):
                yield from (ast.Import([name]) for name in names)
            case ast.ImportFrom(module, names, level):
                yield from (ast.ImportFrom(module, [name], level) for name in names)
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                yield node


def _python_head(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        parts = [*node.decorator_list, *node.bases, *node.keywords]
        return " ".join([node.name, *map(ast.dump, parts)])
    return ast.dump(node)


def _added_python(
    old: list[ast.stmt], new: list[ast.stmt], owner: ast.ClassDef | None
) -> list[tuple[ast.stmt, ast.ClassDef | None]] | None:
    """Return each added statement with the old class that holds it, or None if one is gone."""
    waiting = [(_python_head(node), node) for node in _single_statements(old)][::-1]
    added: list[tuple[ast.stmt, ast.ClassDef | None]] = []
    for node in _single_statements(new):
        if not waiting or waiting[-1][0] != _python_head(node):
            added.append((node, owner))
            continue
        _, twin = waiting.pop()
        if isinstance(twin, ast.ClassDef) and isinstance(node, ast.ClassDef):
            inner = _added_python(twin.body, node.body, twin)
            if inner is None:
                return None
            added += inner
    return None if waiting else added


def _python_names(tree: ast.AST) -> set[str]:
    """Return the names that the code binds or uses. A string may name a fixture."""
    fields = ("id", "arg", "name", "asname", "value")
    values = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
    return {value.partition(".")[0] for value in values if isinstance(value, str)}


def _shared_names(tree: ast.Module) -> set[str]:
    """Return the names that may hold something that other tests use too."""
    names = {node.name for node in tree.body if isinstance(node, ast.ClassDef | _Function)}
    for node in tree.body:
        if isinstance(node, ast.Assign):
            names |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    for inner in ast.walk(tree):
        if isinstance(inner, ast.alias):
            names.add(inner.asname or inner.name.partition(".")[0])
    for inner in ast.walk(tree):
        if isinstance(inner, ast.Assign) and _root(inner.value) in names:
            names |= {target.id for target in inner.targets if isinstance(target, ast.Name)}
    return names


def _root(node: ast.expr) -> str:
    """Return the name at the start of `a.b[c]`, or "" if it starts with something else."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_new_global(node: ast.stmt, taken: set[str], outer_fixtures: Callable[[], str]) -> bool:
    match node:
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            name = alias.asname or alias.name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) | ast.ClassDef(name):
            pass
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            marks = " ".join(map(ast.unparse, node.decorator_list))
            if "fixture" in marks and (
                re.search(r"autouse|\bname=|\*\*", marks)
                or _PYTEST_FIXTURES.fullmatch(name)
                or name in _NAME.findall(outer_fixtures())
            ):
                return False
        case _:
            return False
    return name not in taken and not _PYTHON_HOOK.fullmatch(name)


def _is_new_member(node: ast.stmt, owner: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> bool:
    """Say whether it is a test method that replaces neither a method nor an inherited one."""
    if not isinstance(node, _Function) or not node.name.startswith("test"):
        return False
    if any("fixture" in ast.unparse(mark) for mark in node.decorator_list):
        return False
    family = [owner]
    for each in family:
        for base in map(ast.unparse, each.bases):
            if base not in classes and not re.search(r"Case$|^object$", base):
                return False
            if base in classes and classes[base] not in family:
                family.append(classes[base])
    return not any(node.name in _python_names(each) for each in family)


def _has_effects(statement: ast.stmt, shared: set[str], defined: set[str]) -> bool:
    """Say whether the code may change something that outlives its own test."""
    code = ast.unparse(statement)
    if _PYTHON_REACHES_OUT.search(code) or _writes_to_project(code):
        return True
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store()):
                if _root(node) in shared or not _root(node) or "__class__" in ast.unparse(node):
                    return True
            case ast.Call(ast.Attribute(value, method)) if _MUTATORS.fullmatch(method):
                is_module = isinstance(value, ast.Name) and value.id.islower()
                if _root(value) in shared and not is_module:
                    return True
            case ast.Global():
                return True
    return any(
        called in defined or _ENDS_IMPORT.fullmatch(called) for called in _import_calls(statement)
    )


def _import_calls(node: ast.AST) -> Iterator[str]:
    """Yield what the code calls while its module is imported. A `raise` counts as `exit`."""
    if isinstance(node, ast.Call):
        yield ast.unparse(node.func)
    if isinstance(node, ast.Raise):
        yield "exit"
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, _Function):
        yield from (mark.id for mark in node.decorator_list if isinstance(mark, ast.Name))
        children = [*node.decorator_list, node.args]
    for child in () if isinstance(node, ast.Lambda) else children:
        yield from _import_calls(child)


# Tests in other languages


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
_MARKS = r"(?:(?:@[\w.]+(?:\((?:[^()]|\([^()]*\))*\))?|#\[(?:[^\[\]]|\[[^\[\]]*\])*\])\s*)*"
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
_JVM = Syntax(
    literal=rf'""".*?"""|{_DOUBLE}|{_SINGLE}|`[^`\n]*`',
    group=rf"{_MARKS}{_MODIFIERS}(?:inner\s+)?class\b",
    test=rf"(?={_MARKS}@(?:\w*Test)\b)|package\s",
    binding=rf"import\s+(?:static\s+)?[\w.]+\.(\w+|\*)|{_MARKS}{_MODIFIERS}(?:class|enum|record"
    r"|interface)\s+(\w+)|private\s[^(=]*?(\w+)\s*[(=;]",
    danger=r"System\.(?:exit|setProperty)|\.halt\(|exitProcess|setAccessible|@Override\s+@Test",
)
SYNTAXES = {
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), _JAVASCRIPT),
    **dict.fromkeys(("java", "kt", "groovy"), _JVM),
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
        group=rf"{_MARKS}(?:pub\S*\s+)?mod\s+\w+\s*\{{",
        test=rf"(?={_MARKS}#\[(?:\w+::)?test\b)|{_MARKS}(?:pub\s+)?mod\s+\w+\s*[{{;]",
        binding=rf"{_MARKS}(?:pub\S*\s+)?(?:use\s[^;]*?(\w+|\*)\s*;|impl\b[^{{]*\bfor\s+(\w+)"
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
        group=rf"{_MARKS}{_MODIFIERS}class\b",
        test=r"<\?php|namespace\s[^{]*;|declare\(|(?:it|test)\(",
        binding=rf"{_MARKS}{_MODIFIERS}(?:function\s+(test\w+)|class\s+(\w+Test)\b)"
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


def _blanked(text: str, syntax: Syntax) -> str:
    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if match["comment"] is None:
            return f'"{"_" * (len(found) - 2)}"'
        return re.sub(r"[^\n]", " ", found)

    return re.sub(f"(?P<comment>{syntax.comment})|{syntax.literal}", blank, text, flags=re.DOTALL)


def _statements(text: str, code: str, syntax: Syntax) -> Iterator[_Statement]:
    """Yield the outermost statements, each with the annotations and comments before it."""
    tokens = re.compile(f"(?P<open>{syntax.opener})|(?P<close>{syntax.closer})|{_LINE_END}")
    annotations, continuation = re.compile(rf"\s*{_MARKS}"), re.compile(r"\s*(?:[{.]|where\b)")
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
    for each in _statements(text, code, syntax):
        lead, end = len(each.code) - len(each.code.lstrip()), len(each.code.rstrip())
        if _DIRECTIVE.search(each.text, 0, lead):
            lead = len(each.text) - len(each.text.lstrip())
        if listed := _LISTED_IMPORT.fullmatch(" ".join(each.text[lead:end].split())):
            form = "{}{}{}" if listed[1].startswith("use") else "{}{{{}}}{}"
            for name in filter(None, map(str.strip, listed[2].split(","))):
                line = form.format(listed[1], name, listed[3])
                yield _Statement(line, _blanked(line, syntax), 0, slice(0, 0))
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
    old_code = _blanked(old, syntax)
    try:
        added = _added_statements((old, old_code), (new, _blanked(new, syntax)), syntax)
    except (ValueError, RecursionError):
        return False
    taken = set(_NAME.findall(old_code))
    code = "\n".join(each.code for each in added)
    return (
        all(_is_new_block(each, taken, code, syntax) for each in added)
        and not re.search(syntax.danger, code)
        and not _writes_to_project("\n".join(each.text for each in added))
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
    return taken.isdisjoint(set(_NAME.findall(bound)) - {"as", "type"})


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
        {name for groups in re.findall(pattern, code) for name in _NAME.findall(" ".join(groups))}
        for pattern in (declarations, modules)
    )
    return not names <= declared - imported


# Snapshots

_SNAPSHOT_ENTRIES = {
    "snap": r"exports\[(`(?:\\.|[^`\\$]|\$(?!\{))*+`)\] = `(?:\\.|[^`\\$]|\$(?!\{))*+`;",
    "ambr": r"(?m:^# name: ([^\n]*)\n.*?^# ---$)",
}


def only_adds_snapshots(old: str, new: str, extension: str) -> bool:
    """Say whether a snapshot file of Jest, Vitest or syrupy only gains entries with new names."""
    if extension not in _SNAPSHOT_ENTRIES:
        return False
    entry = re.compile(_SNAPSHOT_ENTRIES[extension], re.DOTALL)
    before, after = ([(m[1], m[0]) for m in entry.finditer(text)] for text in (old, new))
    return (
        entry.sub("", old).split() == entry.sub("", new).split()
        and set(before) <= set(after)
        and len(dict(after)) == len(after)
    )


# Tests inside product code

_RUST = SYNTAXES["rs"]
_RUST_FOR_TESTS = re.compile(
    rf"\s*(?:{_MARKS}#!?\[cfg\((?:all\(|not\()?test\b|{_MARKS}macro_rules!\s*(?:assert|panic))"
)
_RUST_TEST = re.compile(r"#\[(?:\w+::)?test\b")
_RUST_MODULE = re.compile(rf"\s*{_MARKS}(?:pub\S*\s+)?mod\s+(\w+)\s*\{{")
_RUST_EXAMPLE = re.compile(r"(?m)^[ \t]*//[/!] *```.*\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] *```")


def _rust_tests(text: str, module: Key = (), offset: int = 0) -> Iterator[tuple[Key, int, int]]:
    """Yield the module and span of each item for tests, and an empty span at each module's end."""
    for each in _statements(text, _blanked(text, _RUST), _RUST):
        start, inner = offset + each.start, _RUST_MODULE.match(each.code)
        if _RUST_FOR_TESTS.match(each.code) or (
            _RUST_TEST.search(each.code) and (not inner or "test" in inner[1])
        ):
            yield module, start, start + len(each.text)
        elif inner:
            path = (*module, inner[1])
            yield from _rust_tests(each.text[each.body], path, start + each.body.start)
    yield module, offset + len(text), offset + len(text)


def _rust_test_code(text: str) -> str:
    """Return the items of a Rust source file that exist only for its tests."""
    return "\n".join(text[start:end] for _, start, end in _rust_tests(text) if start < end)


def only_adds_rust(old: str, new: str) -> bool:
    """Say whether the tests inside a Rust source file only gain others."""
    return only_adds_blocks(_rust_test_code(old), _rust_test_code(new), _RUST)


def graft_rust_tests(base: str, donor: str) -> str:
    """Graft the `#[cfg(test)]` and `#[test]` items."""
    if not re.search(r"\btest\b|macro_rules", base + donor):
        return base
    if _rust_test_code(base).strip() == _rust_test_code(donor).strip():
        return base
    given: dict[Key, str] = {}
    for module, start, end in _rust_tests(donor):
        if start < end:
            given[module] = f"{given.get(module, '')}\n{donor[start:end]}\n"
    pieces: list[str] = []
    done = 0
    for module, start, end in _rust_tests(base):
        pieces += base[done:start], given.pop(module, "") if start == end else ""
        done = end
    if given:
        raise ValueError("a module with tests is gone")
    return "".join(pieces)


def graft_rust_examples(base: str, donor: str) -> str:
    """Append the examples in the documentation of `donor` that `base` lacks."""

    def examples(text: str) -> list[str]:
        found = (re.sub(r"(?m)^[ \t]*//[/!]", "///", each) for each in _RUST_EXAMPLE.findall(text))
        return [each for each in found if not re.match(r"/// *```(?:text|toml|ignore)", each)]

    present = set(examples(base))
    missing = [each for each in examples(donor) if each not in present]
    return base + "".join(f"\n{each}\nmod doctest_{n} {{}}\n" for n, each in enumerate(missing))


def doctests(text: str) -> list[str]:
    """Return each run of `>>>` examples with its expected output."""
    runs = re.findall(r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", text)
    return [re.sub(r"(?m)^[ \t]+", "", run).strip() for run in runs]


def graft_doctests(base: str, donor: str) -> str:
    """Append to a Python module the docstrings of `donor` whose examples it lacks."""

    def docstrings(text: str) -> dict[tuple[str, Key], str]:
        kinds = ast.Module | ast.ClassDef | _Function
        nodes = [node for node in ast.walk(_parse(text)) if isinstance(node, kinds)]
        named = ((getattr(node, "name", ""), ast.get_docstring(node) or "") for node in nodes)
        return {(name, tuple(doctests(doc))): doc for name, doc in named if ">>>" in doc}

    if ">>>" not in donor:
        return base
    present = docstrings(base)
    missing = [doc for key, doc in docstrings(donor).items() if key not in present]
    table = {f"doctest_{n}": doc for n, doc in enumerate(missing)}
    return f"{base}\n__test__ = {table!a}\n" if missing else base


_SUPPRESSION = re.compile(
    r"(?i)(?:#|//|/\*) *(?:(?:ruff|flake8): *)?(?:noqa|type: *ignore|(?:mypy|pyright): *\w+"
    r"|pylint: *(?:disable|skip)|fmt: *(?:off|skip)|(?:eslint|shellcheck)[- ]disable|nolint|nosec"
    r"|@ts-(?:ignore|nocheck|expect-error)|(?:biome|prettier|@phpstan)-ignore|rubocop:disable)"
    r"|(?P<rust>#!?\[)(?:allow|expect)\("
)


def without_new_suppressions(new: str, old: str) -> str:
    """Disarm the comments such as `# noqa` on changed lines, if the file has more than it had."""
    if len(_SUPPRESSION.findall(new)) <= len(_SUPPRESSION.findall(old)):
        return new

    def disarm(match: re.Match[str]) -> str:
        return f"{match['rust']}warn(" if match["rust"] else re.sub(r"\w", "x", match[0])

    known = set(old.split("\n"))
    lines = (line if line in known else _SUPPRESSION.sub(disarm, line) for line in new.split("\n"))
    return "\n".join(lines)


# Manifests and build files


def lookup(data: Any, key: Key) -> Any:
    """Return the value under nested keys, or None."""
    for part in key:
        data = data.get(part) if isinstance(data, dict) else None
    return data


def _graft_keys(base: Any, donor: Any, keys: Iterable[Key]) -> bool:
    """Copy the values of these keys into `base`, and say whether any differed."""
    differing = [key for key in keys if lookup(base, key) != lookup(donor, key)]
    for key in differing:
        table = base
        for part in key[:-1]:
            table = table.setdefault(part, {}) if isinstance(table, dict) else None
        if not isinstance(table, dict):
            raise ValueError(f"{'.'.join(key)} is not in a table")
        table.pop(key[-1], None)
        if (value := lookup(donor, key)) is not None:
            table[key[-1]] = value
    return bool(differing)


def parse_json(text: str) -> Any:
    """Parse a manifest. One that is absent is empty."""
    return json.loads(text.removeprefix("\ufeff") or "{}")


def graft_json(base: str, donor: str, keys: Iterable[Key]) -> str:
    """Graft the values of these keys."""
    data = parse_json(base)
    differs = _graft_keys(data, parse_json(donor), keys)
    return json.dumps(data, indent=2) + "\n" if differs else base


def graft_toml(base: str, donor: str, keys: Iterable[Key]) -> str:
    """Graft the values of these keys. The result has the same data, but no comments."""
    data = tomllib.loads(base)
    if not _graft_keys(data, tomllib.loads(donor), keys):
        return base
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in data.items())


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def graft_matches(base: str, donor: str, pattern: str) -> str:
    """Graft the runs of whole lines that match, such as the sections of an INI file."""
    ours, theirs = ([m.strip() for m in re.findall(pattern, text)] for text in (base, donor))
    return base if ours == theirs else "\n".join([re.sub(pattern, "", base), *theirs, ""])


_POM_PRODUCT = re.compile(
    r"dependenc\w+|version|name|description|url|scm|licenses|developers|distributionManagement"
)


def graft_pom(base: str, donor: str) -> str:
    """Graft all of a pom.xml but its dependencies, versions and description."""

    def elements(parent: Any) -> list[Any]:
        return [node for node in parent.childNodes if node.nodeType == node.ELEMENT_NODE]

    def deciding(project: Any) -> Iterator[Any]:
        for node in elements(project):
            if node.tagName in ("properties", "parent"):
                yield from (n for n in elements(node) if not n.tagName.lower().endswith("version"))
            elif not _POM_PRODUCT.fullmatch(node.tagName):
                yield node

    def shape(project: Any) -> list[list[str]]:
        return [node.toxml().split() for node in deciding(project)]

    try:
        ours: Any = minidom.parseString(base).documentElement
        theirs: Any = minidom.parseString(donor).documentElement
    except ExpatError as error:
        raise ValueError(error) from None
    if shape(ours) == shape(theirs):
        return base
    for node in list(deciding(ours)):
        node.parentNode.removeChild(node)
    holders = {node.tagName: node for node in (ours, *elements(ours))}
    for node in list(deciding(theirs)):
        holder = node.parentNode.tagName
        if holder not in holders:
            holders[holder] = ours.appendChild(node.parentNode.cloneNode(False))
        holders[holder].appendChild(node)
    return str(ours.toxml())


def graft_gradle(base: str, donor: str) -> str:
    """Graft all of a Gradle script but its version and its plain lists of dependencies."""
    listing = r'\s*\w*(?:[iI]mplementation|[aA]pi|Only|Processor)\b[\w ().,:"]*(?=\n|\s*\})'
    product = re.compile(
        rf'\s*(?:(?:version|group) *=? *"_*"|dependencies\s*\{{(?:{listing})*\s*\}})'
    )

    def parts(text: str) -> tuple[list[str], list[str]]:
        kept: tuple[list[str], list[str]] = ([], [])
        for each in _statements(text, _blanked(text, _JVM), _JVM):
            kept[bool(product.fullmatch(each.code.rstrip()))].append(each.text.strip())
        return kept

    (ours, dependencies), (theirs, _) = parts(base), parts(donor)
    return base if ours == theirs else "\n".join([*theirs, *dependencies, ""])


def only_lists_sources(old: str, new: str, stems: Collection[str]) -> bool:
    """Say whether a build file only gains the names of source files with these stems."""

    def lines(text: str) -> Sequence[str]:
        def drop(match: re.Match[str]) -> str:
            return " " if match[1] in stems else match[0]

        text = re.sub(r"(?<![\w./-])(?:[\w.-]+/)*([\w-]+)\.(?:[cho]|cc|[ch]pp|cxx)\b", drop, text)
        text = re.sub(r" *\\\n\s*| +", " ", text)
        return [line.rstrip().replace(" )", ")") for line in text.split("\n") if line.strip()]

    return lines(old) == lines(new)
