"""What must hold in every night. Each is judged from the books, never from the journal."""
