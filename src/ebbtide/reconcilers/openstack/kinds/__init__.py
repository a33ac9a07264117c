"""This package says which resources each kind stands for. `catalog.py` lists the kinds."""
