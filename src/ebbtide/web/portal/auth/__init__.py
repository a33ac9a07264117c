"""This package finds out who has sent a request, and what they may do."""
