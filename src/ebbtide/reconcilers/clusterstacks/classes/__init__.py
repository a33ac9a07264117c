"""This package renders a release's class chart, and applies and deletes its objects."""
