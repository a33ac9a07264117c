"""What the released commit offered and stored, and the means to compare with it."""
