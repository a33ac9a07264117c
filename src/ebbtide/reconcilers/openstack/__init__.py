"""OpenStack servers, security groups and load balancers. Start reading at `resources.py`.

declare   settings, models, kind, kinds/, resources/
observe   caches, objects, lookups
decide    markers, resources/, rules, power, members   (no I/O)
act       reconciler, estate
"""
