"""`away.env`: from its text to Settings, and back."""

import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from awayrun.config.assignments import NAME, quote
from awayrun.config.layers import (
    FILLED_IN,
    Given,
    Layer,
    counts_as_given,
    environment_layer,
    file_layer,
)
from awayrun.config.setting_table import (
    KEYS,
    PLACE_KEYS,
    SETTINGS,
    Context,
    is_absolute,
    near_miss,
)
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError

REQUIRED_KEYS = (*PLACE_KEYS, "STOP_AT")
IGNORED_KEYS = ("PY", FILLED_IN)  # away-run's arming writes PY.
COMMON_VARIABLES = ("ALLOWED_HOSTS", "ALLOWED_HOST", "ALLOWED_PORTS")  # They only look misspelled.
PARSERS = {setting.key: setting.parse for setting in SETTINGS}


def parse_settings(
    data: bytes, path: str, environ: Mapping[str, str], now: float, zone: tzinfo
) -> Settings:
    """`now` anchors a STOP_AT such as `8h`. Give the file's mtime, so that restarts agree."""
    layer = environment_layer(environ)
    for key, given in file_layer(data, path, environ).items():
        is_overridden = key == "CLAUDE" and key in layer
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
    """From key and text, as options or a scenario give them. `environ` only says where ~ is."""
    layer = {key: Given(text) for key, text in values.items()}
    return settings_from(layer, Context(environ, now, zone))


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


def parse_value(key: str, given: Given, context: Context) -> object:
    try:
        return PARSERS[key](given.text.strip(), context)
    except ValueError as error:
        raise OperatorError(f"{key} {error}", given.source, given.line) from None


def settings_from(layer: Layer, context: Context, path: str = "") -> Settings:
    """Return the settings that these values give. `path` is blamed for a missing one."""

    def refusal(key: str, cause: str) -> OperatorError:
        given = layer.get(key, Given("", path))
        return OperatorError(f"{key} {cause}", given.source, given.line)

    exported = {key: layer[key].text for key in layer if key not in (*KEYS, *IGNORED_KEYS)}
    for key in exported:
        # Passed on to claude, a mistyped cap would cap nothing.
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
    if settings.prompt_template and not is_absolute(settings.prompt_template):
        # A scheduler's working folder is nothing to rely on.
        return settings._replace(prompt_template=f"{settings.scratch}/{settings.prompt_template}")
    return settings
