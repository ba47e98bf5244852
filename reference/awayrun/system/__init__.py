"""The real ports, which reach this machine."""
