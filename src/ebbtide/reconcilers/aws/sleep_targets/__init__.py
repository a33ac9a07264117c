"""This package leads from an AWSSleepTarget to an account and a region, as its grant allows."""
