"""The packaged prompts."""
