"""What the operator does with a night in the morning: mend its rows, merge it and clean it up."""
