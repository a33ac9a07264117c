"""This package carries out a plan's steps, in batches and with retries."""
