"""This package reads and writes for a user. The pages and the API both call it."""
