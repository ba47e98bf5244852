"""Turns a fuzzer's choices into damaged copies of sound JSON."""

import json

ODD_VALUES = (
    None,
    True,
    -1,
    1e308,
    10**400,
    float("nan"),
    "",
    "\ud83d",
    "\0",
    [],
    [[]],
    {},
    {"": {}},
)


def mistype(value, choices):
    """Replace one field, at any depth."""
    if not value or not isinstance(value, dict | list) or choices.ConsumeIntInRange(0, 7) == 0:
        return ODD_VALUES[choices.ConsumeIntInRange(0, len(ODD_VALUES) - 1)]
    key = choices.PickValueInList(list(value if isinstance(value, dict) else range(len(value))))
    value[key] = mistype(value[key], choices)
    return value


def piece(choices, lines):
    """One of the lines, which may be cut short or mistyped, or else random bytes."""
    line = choices.PickValueInList(lines)
    how = choices.ConsumeIntInRange(0, 4)
    if how == 0:
        return choices.ConsumeBytes(choices.ConsumeIntInRange(1, 64))
    if how == 1:
        return line[: choices.ConsumeIntInRange(0, len(line))]
    if how == 2 and line.startswith(b"{"):
        return json.dumps(mistype(json.loads(line), choices)).encode() + b"\n"
    return line
