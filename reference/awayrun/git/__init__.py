"""The real Workspace port."""
