"""The Workspace port on real git. Start reading at `workspace.py`."""
