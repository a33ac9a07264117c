"""This package holds tools for developing Ebbtide. None of them is installed."""
