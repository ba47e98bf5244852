"""Where a new night's settings come from, and which source wins."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from awayrun.config.assignments import read_assignments
from awayrun.config.setting_table import (
    EMPTIABLE_KEYS,
    ENVIRONMENT_KEYS,
    KEYS,
    ONE_NIGHT_KEYS,
    USUAL_KEYS,
    near_miss,
)
from awayrun.config.settings import Settings
from awayrun.errors import OperatorError
from awayrun.text.characters import decode

ENVIRONMENT = "the environment"
PORT_DEFAULT = "the default beside a port"
# Under this key, `away.env` holds a JSON object of the values that arming took from a file or a
# default. `--carry-over` leaves those out, unless they were edited afterwards.
FILLED_IN = "FILLED_IN"


class Given(NamedTuple):
    """A setting's text, and where it was found. An option has no source."""

    text: str
    source: str = ""
    line: int = 0


Layer = dict[str, Given]


def combine(layers: Sequence[Layer]) -> Layer:
    """Return the winning value of each setting. The strongest layer comes first."""
    combined: Layer = {}
    for layer in layers:
        combined = {k: v for k, v in layer.items() if counts_as_given(k, v.text)} | combined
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
    assignments = read_assignments(decode(data, path), path, environ)
    return {key: Given(value, path, line) for key, (value, line) in assignments.items()}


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


def usual_defaults() -> dict[str, str]:
    return {key: str(Settings._field_defaults[key.lower()]) for key in USUAL_KEYS}


def _filled_in(layer: Layer) -> Mapping[str, object]:
    """Return what arming filled in. With no record, that is the defaults and claude's path."""
    with suppress(KeyError, ValueError):
        if isinstance(recorded := json.loads(layer[FILLED_IN].text), dict):
            return recorded
    return usual_defaults() | {"CLAUDE": layer.get("CLAUDE", Given("")).text}
