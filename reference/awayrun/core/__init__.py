"""Pure rules: no clock, file, process or randomness."""
