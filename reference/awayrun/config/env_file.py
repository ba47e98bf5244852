"""Reads and writes `away.env`, and combines the sources of a night's settings.

Each source (the options, the environment, a file) is a layer that maps keys to their text.
`combine` picks the winning text of each key, and `settings_from` parses the result.
"""

import json
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import Any, NamedTuple

from awayrun.config.setting_table import (
    EMPTIABLE_KEYS,
    ENVIRONMENT_KEYS,
    KEYS,
    ONE_NIGHT_KEYS,
    PLACE_KEYS,
    PROGRAM_KEYS,
    SETTINGS,
    USUAL_KEYS,
    Context,
    expand_home,
    is_absolute,
    near_miss,
)
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.text.characters import decode

REQUIRED_KEYS = (*PLACE_KEYS, "STOP_AT")
# These only look misspelled.
COMMON_VARIABLES: tuple[str, ...] = (
    "ALLOWED_HOSTS",
    "ALLOWED_HOST",
    "ALLOWED_PORTS",
    "ALLOWED_PATHS",
    "PASS",
)
COMMON_VARIABLES += ("MODE", "MODULES", "ENGINE", "NIGHT", "CODE")
MODEL_KEYS = ("MODEL", "MODELS")
PARSERS = {setting.key: setting.parse for setting in SETTINGS}
ENVIRONMENT = "the environment"
PORT_DEFAULT = "the default beside a port"
# Under this key, `away.env` holds a JSON object of the values that arming took from a file or a
# default. `--carry-over` leaves those out, unless they were edited afterwards.
FILLED_IN = "FILLED_IN"
IGNORED_KEYS = ("PY", FILLED_IN)  # away-run's arming writes PY.

# The subset of shell syntax that `read_assignments` accepts.
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
IGNORED = re.compile(rf"(?:[\s;]+|#.*|(?:set [-+][aeu]+|export(?: +{NAME})+) *(?=[;\n]|$))*")
KEY = re.compile(rf"(?:export[^\S\n]+)?({NAME})[^\S\n]*=")
END = re.compile(rf"[^\S\n]*(?:[;\n]|$)|[^\S\n]+(?:#|{NAME}=)")
PIECE = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>\W)"""
    r"""|(?P<plain>(?:\$\{[^}\n]*\}|[^\s'"\\;&|<>()]|\\\w)+|[^\S\n]+)""",
    re.S,
)
EXPANSION = rf"""\\([$`"\\\n])|\$({NAME})|\$\{{({NAME})(?::-([^}}$`]*))?\}}|(`|\$[^\s/]|\$$)"""


class Given(NamedTuple):
    """The text of a setting, and where it was found. A command-line option has no source."""

    text: str
    source: str = ""
    line: int = 0


Layer = dict[str, Given]


def parse_settings(
    data: bytes, path: str, environ: Mapping[str, str], now: float, zone: tzinfo
) -> Settings:
    """Return the settings in an `away.env` file.

    A relative STOP_AT such as `8h` counts from `now`. Pass the file's modification time, so that
    every restart computes the same stop time.
    """
    layer = environment_layer(environ)
    for key, given in file_layer(data, path, environ).items():
        is_overridden = key in PROGRAM_KEYS and key in layer
        if counts_as_given(key, given.text) and not is_overridden:
            layer[key] = given
        elif key in REQUIRED_KEYS:
            layer.setdefault(key, given)  # The error then names its line.
    # A file that was written by hand may use BASE for the folder that its paths start with.
    variables = {}
    if "BASE" in layer and re.match(r"/|[A-Za-z]:", layer["BASE"].text):
        variables["BASE"] = layer.pop("BASE").text
    settings = settings_from(layer, Context(environ, now, zone), path)
    return settings._replace(exported={**settings.exported, **variables})


def make_settings(
    values: Mapping[str, str], environ: Mapping[str, str], now: float, zone: tzinfo
) -> Settings:
    """Return the settings for these keys and texts. `environ` is used only to expand `~`."""
    layer = {key: Given(text) for key, text in values.items()}
    return settings_from(layer, Context(environ, now, zone))


def render_settings(values: Mapping[str, object]) -> str:
    """Return the text of an `away.env` that `parse_settings` and bash read alike."""
    lines = []
    for key in [key for key in KEYS if key in values] + [key for key in values if key not in KEYS]:
        if not re.fullmatch(NAME, key):
            raise OperatorError(f"{key!r} cannot be the name of a setting")
        value = values[key]
        text = str(int(value) if isinstance(value, bool) else value)
        lines.append(f"{key}={text if re.fullmatch(r'-?[0-9.]+', text) else _quote(text)}\n")
    return "".join(lines)


def parse_value(key: str, given: Given, context: Context) -> object:
    try:
        return PARSERS[key](given.text.strip(), context)
    except ValueError as error:
        raise OperatorError(f"{key} {error}", given.source, given.line) from None


def settings_from(layer: Layer, context: Context, path: str = "") -> Settings:
    """Parse a layer into settings. The error for a missing key names `path`."""

    def refusal(key: str, cause: str) -> OperatorError:
        given = layer.get(key, Given("", path))
        return OperatorError(f"{key} {cause}", given.source, given.line)

    exported = {key: layer[key].text for key in layer if key not in (*KEYS, *IGNORED_KEYS)}
    for key in exported:
        # A mistyped cap would be passed to claude as a variable, and would cap nothing.
        if key not in COMMON_VARIABLES and (meant := near_miss(key)):
            raise refusal(key, f"is not a setting; did you mean {meant}?")
    fields: dict[str, Any] = {}
    for key, _, summary in SETTINGS:
        if key in layer and counts_as_given(key, layer[key].text):
            fields[key.lower()] = parse_value(key, layer[key], context)
        elif key in REQUIRED_KEYS:
            raise refusal(key, f"is missing; set it to {summary[0].lower()}{summary[1:]}")
    settings = Settings(**fields, exported=exported)
    if settings.billing == "api" and settings.night_cap_usd is None:
        raise refusal("BILLING", "is api, so set NIGHT_CAP_USD to the most the night may cost")
    if settings.model and settings.models:
        raise refusal("MODELS", "and MODEL are both set; keep one of them")
    if len(settings.models) > settings.max_attempts:
        cause = (
            f"names {len(settings.models)} models, and each takes an attempt; raise MAX_ATTEMPTS"
        )
        raise refusal("MODELS", cause)
    if settings.prompt_template and not is_absolute(settings.prompt_template):
        # The path must not depend on the scheduler's working folder.
        return settings._replace(prompt_template=f"{settings.scratch}/{settings.prompt_template}")
    return settings


def combine(layers: Sequence[Layer]) -> Layer:
    """Return the winning value of each setting. The strongest layer comes first."""
    combined: Layer = {}
    for layer in layers:
        # Either of these two, in a stronger layer, replaces both.
        beaten = MODEL_KEYS if combined.keys() & MODEL_KEYS else ()
        given = {k: v for k, v in layer.items() if counts_as_given(k, v.text) and k not in beaten}
        combined = given | combined
        # Lanes that share one local service would disturb each other's tests.
        if (port := combined.get("ALLOW_PORT")) and port.text.strip():
            combined.setdefault("LANES", Given("1", PORT_DEFAULT))
    return combined


def counts_as_given(key: str, text: str) -> bool:
    return bool(text.strip()) or key in EMPTIABLE_KEYS


def environment_layer(environ: Mapping[str, str]) -> Layer:
    return {key: Given(environ[key], ENVIRONMENT) for key in ENVIRONMENT_KEYS if environ.get(key)}


def file_layer(data: bytes, path: str, environ: Mapping[str, str]) -> Layer:
    """Return every assignment in a file of `KEY=value` lines."""
    return read_assignments(decode(data, path), path, environ)


def user_layer(data: bytes, path: str, environ: Mapping[str, str]) -> Layer:
    """Return the settings in the user's own file, which may hold nothing else."""
    layer = file_layer(data, path, environ)
    for key, given in layer.items():
        if key in ONE_NIGHT_KEYS:
            raise OperatorError(f"{key} belongs to a single night; remove it", path, given.line)
        if key not in KEYS:
            meant = near_miss(key)
            advice = f"did you mean {meant}?" if meant else "`away arm --help` lists them"
            raise OperatorError(f"{key} is not a setting; {advice}", path, given.line)
    return layer


def carried_layer(data: bytes, path: str, environ: Mapping[str, str]) -> Layer:
    """Return the settings in a night's `away.env` that the operator chose for that night."""
    layer = file_layer(data, path, environ)
    filled_in = _filled_in(layer)
    return {
        key: given
        for key, given in layer.items()
        if key in KEYS
        and key not in (*ONE_NIGHT_KEYS, "STOP_AT", "BASE")
        and given.text != filled_in.get(key)
    }


def with_filled_in(env: Mapping[str, object], values: Mapping[str, str]) -> dict[str, object]:
    """Add those of the values that `env` lacks, marked as not chosen by the operator."""
    added = {key: value for key, value in values.items() if key not in env}
    return {**env, **added, FILLED_IN: json.dumps(json.loads(str(env[FILLED_IN])) | added)}


def usual_defaults() -> dict[str, str]:
    return {key: str(Settings._field_defaults[key.lower()] or "auto") for key in USUAL_KEYS}


def _filled_in(layer: Layer) -> Mapping[str, object]:
    """Return the values that arming filled in. If none are recorded, assume the usual ones."""
    with suppress(KeyError, ValueError):
        if isinstance(recorded := json.loads(layer[FILLED_IN].text), dict):
            return recorded
    # Release 0.1.0 recorded none, and wrote its default cap as a number.
    return usual_defaults() | {
        "WINDOW_CAP_USD": "40",
        "CLAUDE": layer.get("CLAUDE", Given("")).text,
    }


def read_assignments(text: str, path: str, environ: Mapping[str, str]) -> Layer:
    """Return the assignments of a shell file, without running it.

    The last assignment to a key wins. No error quotes a value, since it could be a secret.
    """
    text = re.sub(r"\r\n?", "\n", text)
    found: Layer = {}
    variables = ChainMap[str, str]({}, dict(environ))
    position, counted, line = 0, 0, 1
    while True:
        ignored = IGNORED.match(text, position)
        assert ignored, "it matches the empty text"
        if (position := ignored.end()) == len(text):
            return found
        line, counted = line + text.count("\n", counted, position), position
        key = KEY.match(text, position)
        if not key:
            raise OperatorError("expected KEY=value; this file is read, never run", path, line)
        try:
            value, position = _read_value(text, key.end(), variables)
        except ValueError as error:
            raise OperatorError(f"{key[1]} {error}", path, line) from None
        variables[key[1]] = value
        found[key[1]] = Given(value, path, line)


def _quote(value: str) -> str:
    return "'" + value.replace("'", "'\\''") + "'"


def _read_value(text: str, position: int, variables: Mapping[str, str]) -> tuple[str, int]:
    # shlex does not fit, since it cannot tell which `$` was quoted and ends a word at any `#`.
    pieces: list[str] = []
    start, has_bare_space = position, False
    while not (end := END.match(text, position)):
        piece = PIECE.match(text, position)
        if not piece:
            if text[position] in "'\"":
                raise ValueError("has a quote that is never closed")
            raise ValueError(_needs_a_shell(text[position]))
        position = piece.end()
        if piece["single"] is not None:
            pieces.append(piece["single"])
        elif piece["escaped"]:
            pieces.append(piece["escaped"].strip("\n"))
        elif piece["double"] is not None:
            pieces.append(_expand(piece["double"], variables))
        elif pieces:
            has_bare_space |= piece["plain"].isspace()
            pieces.append(_expand(piece["plain"], variables))
        elif piece["plain"][0] in "‘’“”":
            raise ValueError("is in curly quotes; use straight ones")
        elif not piece["plain"].isspace():
            pieces.append(expand_home(_expand(piece["plain"], variables), variables))
    # Unquoted words are joined, unless that would drop a command's own quotes or assignments.
    if has_bare_space and (end[0].endswith("=") or re.search("['\"]", text[start:position])):
        raise ValueError("has spaces; put the whole value in quotes")
    return "".join(pieces), position


def _expand(text: str, variables: Mapping[str, str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        escaped, name, braced, fallback, other = found.groups()
        if escaped:
            return escaped.strip("\n")
        if other:
            raise ValueError(_needs_a_shell(other[0]))
        name = name or braced
        if fallback is not None:
            return variables.get(name) or fallback
        if name not in variables:
            raise ValueError(f"uses ${name}, which is not set; set it, or use single quotes")
        return variables[name]

    return re.sub(EXPANSION, replacement, text) if re.search(r"[$`\\]", text) else text


def _needs_a_shell(mark: str) -> str:
    return (
        f"needs a shell for its {mark}, and this file is read, never run; "
        "write the value itself, in single quotes"
    )
