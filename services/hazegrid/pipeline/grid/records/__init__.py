"""What operators have sent, as the grid keeps it."""
