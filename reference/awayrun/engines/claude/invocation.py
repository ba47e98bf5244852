"""What every unattended run of claude has in common, and the breaker's probe."""

import sys

STREAM_ARGUMENTS = ("-p", "--output-format", "stream-json", "--verbose")

# Waiting is the breaker's job, a run has one result, and the program stays the same all night.
UNATTENDED_ENV = {
    "CLAUDE_CODE_RETRY_WATCHDOG": "0",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "DISABLE_AUTOUPDATER": "1",
}
# Each of these makes someone other than the subscription pay.
METERED_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
)
# Set for a guard that the watchdog runs as its CLAUDE: the watchdog has asked the breaker and
# will tell it the outcome, so the guard only unsets this and becomes the real program.
SUPERVISED_VARIABLE = "CLAUDE_GUARD_SUPERVISED"

PROBE_PROMPT = "Reply with the single word OK."
PROBE_ENV = UNATTENDED_ENV | {"CLAUDE_CODE_MAX_RETRIES": "0", "API_TIMEOUT_MS": "60000"}


def probe_arguments(model: str) -> list[str]:
    """One turn with no tools. The prompt goes on stdin."""
    import json  # The guard loads this module on every call.

    # An `env` block in the user's settings beats our environment, and this beats that. On Windows
    # claude may be a .cmd file, which mangles JSON; there only the probe's timeout ends its wait.
    settings = json.dumps({"env": PROBE_ENV}, separators=(",", ":"))
    return [
        *STREAM_ARGUMENTS,
        *(() if sys.platform == "win32" else ("--settings", settings)),
        *("--max-turns", "1", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
        *(("--model", model) if model else ()),
    ]
