"""`away.env`: from its text to Settings, and back."""

import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from awayrun.core.config.assignments import NAME, quote, read_assignments
from awayrun.core.config.setting_table import (
    EMPTIABLE_KEYS,
    ENVIRONMENT_KEYS,
    KEYS,
    SETTINGS,
    Context,
    is_absolute,
)
from awayrun.core.config.settings import Settings
from awayrun.core.text.decoding import decode
from awayrun.errors import OperatorError

REQUIRED_KEYS = ("WORKTREE", "RUN_DIR", "SCRATCH", "STOP_AT")
IGNORED_KEYS = ("PY",)  # away-run's arming writes it.
NEAR_MISS_RATIO = 0.82


def parse_settings(
    data: bytes, path: str, environ: Mapping[str, str], now: float, zone: tzinfo
) -> Settings:
    """`now` anchors a STOP_AT such as `8h`. Give the file's mtime, so that restarts agree."""
    assignments = read_assignments(decode(data, path), path, environ)
    values = {key: environ[key] for key in ENVIRONMENT_KEYS if environ.get(key)}
    places = dict.fromkeys(values, ("the environment", 0))
    for key, (value, line) in assignments.items():
        is_overridden = key == "CLAUDE" and key in values
        if (value.strip() or key in EMPTIABLE_KEYS) and not is_overridden:
            values[key] = value
            places[key] = (path, line)
        places.setdefault(key, (path, line))
    return _make(values, Context(environ, now, zone), path, places)


def make_settings(
    values: Mapping[str, str], environ: Mapping[str, str], now: float, zone: tzinfo
) -> Settings:
    """From key and text, as options or a scenario give them. `environ` only says where ~ is."""
    return _make(values, Context(environ, now, zone), "", {})


def render_settings(values: Mapping[str, object]) -> str:
    """A file that `parse_settings` and bash read alike. Settings go first, in their order."""
    lines = []
    for key in [key for key in KEYS if key in values] + [key for key in values if key not in KEYS]:
        if not re.fullmatch(NAME, key):
            raise OperatorError(f"{key!r} cannot be the name of a setting")
        value = values[key]
        text = str(int(value) if isinstance(value, bool) else value)
        lines.append(f"{key}={text if re.fullmatch(r'-?[0-9.]+', text) else quote(text)}\n")
    return "".join(lines)


def _make(
    values: Mapping[str, str], context: Context, path: str, places: Mapping[str, tuple[str, int]]
) -> Settings:
    def refusal(key: str, cause: str) -> OperatorError:
        return OperatorError(f"{key} {cause}", *places.get(key, (path, 0)))

    exported = {key: values[key] for key in values if key not in KEYS and key not in IGNORED_KEYS}
    for key in exported:
        if meant := _near_miss(key):
            raise refusal(key, f"is not a setting; did you mean {meant}?")
    fields: dict[str, Any] = {}
    for key, parse, summary in SETTINGS:
        text = values.get(key, "").strip()
        if text or (key in values and key in EMPTIABLE_KEYS):
            try:
                fields[key.lower()] = parse(text, context)
            except ValueError as error:
                raise refusal(key, str(error)) from None
        elif key in REQUIRED_KEYS:
            raise refusal(key, f"is missing; set it to {summary[0].lower()}{summary[1:]}")
    settings = Settings(**fields, exported=exported)
    if settings.billing == "api" and settings.night_cap_usd is None:
        raise refusal("BILLING", "is api, so set NIGHT_CAP_USD to the most the night may cost")
    if settings.prompt_template and not is_absolute(settings.prompt_template):
        # A scheduler's working folder is nothing to rely on.
        return settings._replace(prompt_template=f"{settings.scratch}/{settings.prompt_template}")
    return settings


def _near_miss(key: str) -> str:
    """The setting that `key` misspells. Passed on to claude, a mistyped cap would cap nothing."""
    from difflib import get_close_matches

    typed = key.upper()
    close = [k for k in KEYS if k.startswith(f"{typed}_") or sorted(k) == sorted(typed)]
    close += get_close_matches(typed, KEYS, 1, NEAR_MISS_RATIO)
    return close[0] if close else ""
