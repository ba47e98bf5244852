"""The scenario's validator, and its JSON Schema. Run this module to print the schema."""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

from awaysim.scenario.model import Scenario

if TYPE_CHECKING:
    from pydantic import TypeAdapter


@cache
def adapter(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def schema_text() -> str:
    schema = adapter(Scenario).json_schema()
    for name, part in [("Scenario", schema), *schema["$defs"].items()]:
        # A dataclass with no docstring gets its signature for one.
        if part.get("description", "").startswith(f"{name}("):
            del part["description"]
        for field in part["properties"].values():
            # Titles repeat the keys, and defaults are in the model's units, not the file's.
            field.pop("title", None)
            field.pop("default", None)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=1) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
