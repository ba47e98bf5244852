"""Reads a new night's settings from all their sources, and saves a repository's."""

import os
import posixpath
from collections.abc import Mapping

from awayrun.config import layers
from awayrun.config.env_file import parse_value
from awayrun.config.layers import Given, Layer
from awayrun.config.project import SETTINGS_FILE, Project
from awayrun.config.setting_table import (
    LIST_SEPARATOR,
    Context,
    is_absolute,
    split_paths,
    stays_inside,
    tidy_path,
)
from awayrun.config.settings_json import repository_layer, with_settings
from awayrun.errors import OperatorError
from awayrun.layout import USER_SETTINGS_FILE
from awayrun.nights import ArmedNight, find_checkout
from awayrun.system.clock import SystemClock
from awayrun.system.files import SystemFiles


def user_file() -> str:
    return f"{_home()}/{USER_SETTINGS_FILE}"


def repository_file(checkout: str, top: str) -> str:
    """Return the settings file of the working tree `top` if it has one, else the checkout's."""
    own = f"{top}/{SETTINGS_FILE}"
    return own if os.path.exists(own) else f"{checkout}/{SETTINGS_FILE}"


def gather(
    options: Mapping[str, str], last: ArmedNight | None, repository_path: str, project: Project
) -> Layer:
    """Return the winning value of each setting that is given anywhere."""
    files = SystemFiles()
    carried, repository, user = {}, {}, {}
    if last:
        carried = layers.carried_layer(files.read(last.env_path) or b"", last.env_path, os.environ)
        carried = _with_paths_from(last.settings.scratch, carried)
    if (data := files.read(repository_path)) is not None:
        top = repository_path.removesuffix(f"/{SETTINGS_FILE}")
        repository = _with_paths_from(top, repository_layer(data, repository_path))
    if (data := files.read(path := user_file())) is not None:
        user = _with_paths_from(posixpath.dirname(path), layers.user_layer(data, path, os.environ))
    # The repository has these in another form, which also beats the user's file.
    if project.bootstrap:
        user.pop("BOOTSTRAP", None)
    if project.test_commands:
        user.pop("SUITE", None)
    given = {key: Given(text) for key, text in options.items()}
    return layers.combine([given, carried, layers.environment_layer(os.environ), repository, user])


def copies_at_hand(given: Given, top: str) -> Given:
    """Return COPY with only the paths that exist. Only the user's own file may name others."""
    paths = [tidy_path(path) for path in split_paths(given.text)]
    # The setting's parser refuses a path that leaves the repository.
    missing = [p for p in paths if stays_inside(p) and not os.path.lexists(f"{top}/{p}")]
    if missing and given.source not in ("", user_file()):
        cause = f"COPY names {missing[0]}, which {top} lacks; make it, or override it with --copy"
        raise OperatorError(cause, given.source, given.line)
    if missing and given.source:
        return given._replace(text=LIST_SEPARATOR.join(p for p in paths if p not in missing))
    return given


def save_settings(top: str, values: Mapping[str, str]) -> str:
    """Put the typed options into the settings file that `top` reads, and return that file's path.

    With no options, nothing is written.
    """
    files, clock = SystemFiles(), SystemClock()
    path = repository_file(find_checkout(files, top) or top, top)
    checkout = path.removesuffix(f"/{SETTINGS_FILE}")
    context = Context(os.environ, clock.now(), clock.zone)
    stored = {key: _json_value(key, text, context, checkout) for key, text in values.items()}
    if stored:
        files.write(path, with_settings(files.read(path), path, stored))
    return path


def _json_value(key: str, text: str, context: Context, checkout: str) -> object:
    value = parse_value(key, Given(text), context)
    if key == "STOP_AT":
        return text
    if key == "PROMPT_TEMPLATE" or (key == "CLAUDE" and os.path.dirname(text)):
        path = os.path.abspath(str(value)).replace(os.sep, "/")
        return _from_home(path.removeprefix(f"{checkout}/"))
    if isinstance(value, tuple):
        return list(map(_from_home, value) if key == "WRITABLE" else value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _from_home(path: str) -> str:
    """Put back the `~` that the shell expanded, so that the path is right for others too."""
    return f"~{path.removeprefix(_home())}" if f"{path}/".startswith(f"{_home()}/") else path


def _with_paths_from(folder: str, layer: Layer) -> Layer:
    """Return the layer with its relative paths taken from `folder`, not from the current one."""
    layer = dict(layer)
    for key in {"PROMPT_TEMPLATE", "CLAUDE"}.intersection(layer):
        path = layer[key].text.strip().replace(os.sep, "/")
        is_a_path = "/" in path if key == "CLAUDE" else bool(path)
        if is_a_path and not is_absolute(path) and not path.startswith("~"):
            layer[key] = layer[key]._replace(text=f"{folder}/{path}")
    return layer


def _home() -> str:
    return os.path.expanduser("~").replace(os.sep, "/")
