"""This package resolves a chart's version, and downloads the chart."""
