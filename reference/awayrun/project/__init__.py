"""What kind of project a repository holds, and what its lanes need. Nothing here does I/O."""
