"""This package holds the commands. Each imports its code late, so that `--help` stays quick."""
