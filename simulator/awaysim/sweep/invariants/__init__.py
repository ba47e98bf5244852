"""What must hold in every night. Each is judged from the truth, never from the journal."""
