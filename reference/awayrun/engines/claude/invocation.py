"""What every unattended run of claude has in common, and the breaker's probe."""

import sys
from collections.abc import Mapping

STREAM_ARGUMENTS = ("-p", "--output-format", "stream-json", "--verbose")

# Waiting is the breaker's job, a run has one result, and the program stays the same all night.
UNATTENDED_ENV = {
    "CLAUDE_CODE_RETRY_WATCHDOG": "0",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "DISABLE_AUTOUPDATER": "1",
}
# Each of these makes someone other than the subscription pay. The CLI is also asked who pays.
METERED_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"),
    *("ANTHROPIC_FEDERATION_RULE_ID", "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR"),
    *(f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "FOUNDRY", "VERTEX", "MANTLE", "GATEWAY")),
    *("CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"),
)
# It has one `Name: value` on each line. A key there pays too, and claude does not report it.
HEADERS_VARIABLE = "ANTHROPIC_CUSTOM_HEADERS"
KEY_HEADERS = ("x-api-key", "authorization")
# The watchdog sets this in case its CLAUDE is the guard. It deals with the breaker itself, so the
# guard then only starts the real program.
SUPERVISED_VARIABLE = "CLAUDE_GUARD_SUPERVISED"

PROBE_ENV = UNATTENDED_ENV | {"CLAUDE_CODE_MAX_RETRIES": "0", "API_TIMEOUT_MS": "60000"}


def without_key_headers(*layers: Mapping[str, object]) -> dict[str, str]:
    """Return the custom headers' variable without its keys, or nothing if it holds none.

    The layers are sets of variables, of which a later one overrides an earlier one.
    """
    kept, has_key = list[str](), False
    for layer in (each for each in layers if HEADERS_VARIABLE in each):
        lines = str(layer[HEADERS_VARIABLE]).split("\n")
        kept = [line for line in lines if line.partition(":")[0].strip().lower() not in KEY_HEADERS]
        has_key |= kept != lines
    return {HEADERS_VARIABLE: "\n".join(kept)} if has_key else {}


def on_subscription(env: Mapping[str, str]) -> dict[str, object]:
    """Return settings that set these variables, and undo any paid login in the user's settings."""
    return {"env": {**dict.fromkeys(METERED_VARIABLES, ""), **env}, "apiKeyHelper": ""}


def probe_arguments(model: str, settings: str = "") -> list[str]:
    """Return the arguments for one turn with no tools. `settings` must set `PROBE_ENV`."""
    import json  # The guard loads this module on every call.

    # An `env` block in the user's settings beats our environment, and this beats that. On Windows
    # claude may be a .cmd file, which mangles JSON; there only the probe's timeout ends its wait.
    settings = settings or json.dumps({"env": PROBE_ENV}, separators=(",", ":"))
    return [
        *STREAM_ARGUMENTS,
        *(() if sys.platform == "win32" else ("--settings", settings)),
        *("--max-turns", "1", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
        *(("--model", model) if model else ()),
    ]
