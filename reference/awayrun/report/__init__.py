"""What people read about a night. `contents.py` says it, and most other modules lay it out."""
