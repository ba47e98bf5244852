"""Finds secrets in text, and masks them.

A secret is a private key, a token in a format that its issuer is known by, or a value that this
night knows to be one, such as a withheld variable's. The formats are those of detect-secrets.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from awayrun.text.secret_variables import looks_secret

MASK = "[masked]"
LEAST_VALUE_CHARS = 8
LONGEST_SECRET_BYTES = 8000  # Whoever cuts a text masks this much more of it first.
# The other detectors of detect-secrets guess from names or entropy, and trip on ordinary code.
DETECTORS = (
    *("aws", "azure_storage_key", "discord", "github_token", "gitlab_token"),
    *("openai", "pypi_token", "sendgrid", "slack", "square_oauth", "stripe", "telegram_token"),
)
# It lacks these: Anthropic, GitHub's fine-grained tokens, npm, Hugging Face, Google and OpenAI.
MORE_TOKENS = re.compile(
    r"sk-ant-[a-z]+\d*-[\w-]{20}|github_pat_\w{50}|npm_[A-Za-z\d]{36}|hf_[A-Za-z\d]{34}"
    r"|AIza[\w-]{35}|sk-proj-[\w-]{40}"
)
_WEB_TOKEN = re.compile(r"(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{8,4000}\.eyJ[\w-]{8,8000}\.[\w-]{16,}")
# Every format has such a run, so the slow import and the many patterns are spared most text.
_TOKEN_RUN = re.compile(r"[A-Za-z\d]{16,}|(?:xox|gl|sk-|AIza)[\w-]{20}")
_HASH = re.compile(r"[\da-f]+")
_TOKEN_REST = re.compile(r"[\w-]*", re.ASCII)
# The header must be followed by a line of the key, since code that reads keys names it too.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?:\r?\n|(?:\\r)?\\n)[ \t]*){1,2}(?![-.])[\w+/=:, -]{4,}(?=[\r\n\\]|\Z))+"
    r"|PuTTY-User-Key-File-\d: [\s\S]{0,8000}?Private-MAC: \w+"
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s#]+))"""
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^\s@]+)@")
_PLAIN_WORD = re.compile(r"[a-z]{1,15}|[A-Z]{1,15}|\d{1,10}")


class Found(NamedTuple):
    kind: Literal["a private key", "a token", "a web token", "the value of one of your secrets"]
    start: int
    end: int


class Secrets:
    def __init__(self, variables: Mapping[str, str], files: Iterable[str] = ()) -> None:
        """`files` are the texts of the ignored files that lanes get, such as `.env`."""
        values = [value for name, value in variables.items() if looks_secret(name, value)]
        values += [value for text in files for value in _values_in(text)]
        values += [found for value in values for found in _URL_PASSWORD.findall(value)]
        # A value such as "postgres" is also an ordinary word, and would be found everywhere.
        lines = {line.strip() for value in values for line in value.splitlines()}
        telling = [
            line
            for line in lines
            if len(line) >= LEAST_VALUE_CHARS
            and not (_PLAIN_WORD.fullmatch(line) or "-----" in line)
        ]
        self._values = sorted({form for value in telling for form in _forms(value)})

    def find(self, text: str) -> Iterator[Found]:
        for value in self._values:
            start = text.find(value)
            while start >= 0:
                yield Found("the value of one of your secrets", start, start + len(value))
                start = text.find(value, start + len(value))
        if "PRIVATE KEY" in text or "PuTTY" in text:
            yield from (Found("a private key", *key.span()) for key in _PRIVATE_KEY.finditer(text))
        if "eyJ" in text:
            yield from (Found("a web token", *token.span()) for token in _WEB_TOKEN.finditer(text))
        if not all(_HASH.fullmatch(run[0]) for run in _TOKEN_RUN.finditer(text)):
            yield from _tokens_in(text)

    def mask(self, text: str) -> str:
        if len(text) < LEAST_VALUE_CHARS:  # Keys and tokens are longer still.
            return text
        parts: list[str] = []
        done = 0
        for _, start, end in sorted(self.find(text), key=lambda found: found.start):
            if start >= done:
                parts += text[done:start], MASK
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def mask_all(self, value: Any) -> Any:
        """Return a value with each text in it masked, however its lists and mappings are nested."""
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {key: self.mask_all(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self.mask_all, value))
        return value


def _values_in(text: str) -> Iterator[str]:
    """Yield the secrets of a file of settings, of keys, or of just one token."""
    for name, *values in _ASSIGNMENT.findall(text):
        if looks_secret(name, value := "".join(values)):
            yield value
    yield from (key[0].replace("\\n", "\n") for key in _PRIVATE_KEY.finditer(text))
    if re.fullmatch(r"[\w+/-]{16,}=*", text.strip()):
        yield text


def _forms(value: str) -> set[str]:
    """Return the value as it would stand in text, in a URL, or in Base64."""
    data = value.encode(errors="replace")
    whole_groups = data[: len(data) // 3 * 3]
    return {value, quote(data, safe=""), base64.b64encode(whole_groups).decode()}


def _tokens_in(text: str) -> Iterator[Found]:
    for pattern in _token_formats():
        for token in pattern.finditer(text):
            # Inside a longer run of letters, such as encoded data, the match is chance.
            before = text[max(0, token.start() - 2) : token.start()]
            if not before[-1:].isalnum() or before.startswith("\\"):
                rest = _TOKEN_REST.match(text, token.end())
                yield Found("a token", token.start(), rest.end() if rest else token.end())


@cache
def _token_formats() -> list[re.Pattern[str]]:
    modules = [import_module(f"detect_secrets.plugins.{name}") for name in DETECTORS]
    detectors = [
        each
        for module in modules
        for each in vars(module).values()
        if hasattr(each, "denylist") and each.__module__ == module.__name__
    ]
    return [MORE_TOKENS, *(pattern for each in detectors for pattern in each().denylist)]
