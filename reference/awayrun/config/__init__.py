"""The settings of a night and of its repository, and the files that hold them."""
