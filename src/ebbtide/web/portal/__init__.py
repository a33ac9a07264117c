"""This package is the portal, in which people see, wake and put to sleep their namespaces.

Start reading at `server.py`. A request passes `auth/guards.py`, gets its user from
`auth/signin.py`, and reaches `pages.py` or `api.py`. Both of those call `services/`, which asks
`auth/access.py` before each read and each write.
"""
