"""This package runs inside OpenStack's own virtual environment.

It has another name there, and it cannot import anything from Ebbtide.
"""
