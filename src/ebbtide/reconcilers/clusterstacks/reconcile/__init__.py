"""This package holds the context, owner references and indexes that the reconcilers share."""
