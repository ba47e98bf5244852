"""What the guard needs to know about a claude command line."""

MODEL_FREE_OPTIONS = {"-h", "--help", "-v", "--version"}
MODEL_FREE_COMMANDS = {
    *("accept-program", "agents", "attach", "auth", "auto-mode", "config", "doctor", "gateway"),
    *("import", "install", "kill", "logs", "mcp", "migrate-installer", "plugin", "plugins"),
    *("purge", "respawn", "rm", "setup-token", "stop", "update", "upgrade"),
}
PRINT_OPTIONS = {"-p", "--print", "-cp", "-pc"}
# The word after any other option is taken for its value, and so not for a command.
SWITCHES = {
    *("--allow-dangerously-skip-permissions", "--bare", "--chrome", "--no-chrome", "--safe-mode"),
    *("--dangerously-skip-permissions", "--strict-mcp-config", "--verbose"),
}


def needs_model(arguments: list[str]) -> bool:
    options = _before_separator(arguments)
    if MODEL_FREE_OPTIONS.intersection(options):
        return False
    previous = ""
    for word in options:
        if word in PRINT_OPTIONS:
            return True
        is_value = previous.startswith("-") and "=" not in previous and previous not in SWITCHES
        if not word.startswith("-") and not is_value:
            return word not in MODEL_FREE_COMMANDS
        previous = word
    return True


def is_interactive(arguments: list[str], stdout_is_terminal: bool) -> bool:
    """Without a terminal claude prints its answer and exits, even with no `-p`."""
    return stdout_is_terminal and PRINT_OPTIONS.isdisjoint(_before_separator(arguments))


def model_of(arguments: list[str]) -> str:
    options = _before_separator(arguments)
    model = ""
    for word, following in zip(options, [*options[1:], ""], strict=False):
        if word == "--model":
            model = following
        elif word.startswith("--model="):
            model = word.removeprefix("--model=")
    return model


def _before_separator(arguments: list[str]) -> list[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments
