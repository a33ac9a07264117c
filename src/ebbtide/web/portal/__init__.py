"""This package is the portal, in which people see, wake and put to sleep their namespaces.

A request passes `guards`, gets its user from `signin`, and reaches `pages` or `api`. Both of those
call `namespaces`, `actions` and `savings`, which ask `access` before each read and each write.
"""
