"""This package converts the settings of py-kube-downscaler and GoKubeDownscaler.

The two share their annotations, but give several of them different meanings.
"""
