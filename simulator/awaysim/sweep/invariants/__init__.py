"""What must hold in every night. Each is judged from what truly happened, not from the journal."""
