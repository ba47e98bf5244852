"""What the operator does with a night: answer, drop, merge, clean."""
