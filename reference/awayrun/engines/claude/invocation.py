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
# Set for a guard that the watchdog runs as its CLAUDE: the watchdog has asked the breaker and
# will tell it the outcome, so the guard only unsets this and becomes the real program.
SUPERVISED_VARIABLE = "CLAUDE_GUARD_SUPERVISED"

PROBE_PROMPT = "Reply with the single word OK."
PROBE_ENV = UNATTENDED_ENV | {"CLAUDE_CODE_MAX_RETRIES": "0", "API_TIMEOUT_MS": "60000"}


def on_subscription(env: Mapping[str, str]) -> dict[str, object]:
    """Return settings that set these variables, and undo any paid login in the user's settings."""
    return {"env": {**dict.fromkeys(METERED_VARIABLES, ""), **env}, "apiKeyHelper": ""}


def probe_arguments(model: str, may_bill: bool = True) -> list[str]:
    """One turn with no tools. The prompt goes on stdin."""
    import json  # The guard loads this module on every call.

    # An `env` block in the user's settings beats our environment, and this beats that. On Windows
    # claude may be a .cmd file, which mangles JSON; there only the probe's timeout ends its wait.
    values = {"env": PROBE_ENV} if may_bill else on_subscription(PROBE_ENV)
    settings = json.dumps(values, separators=(",", ":"))
    return [
        *STREAM_ARGUMENTS,
        *(() if sys.platform == "win32" else ("--settings", settings)),
        *("--max-turns", "1", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
        *(("--model", model) if model else ()),
    ]
