"""OpenAI's Codex CLI as an engine."""
