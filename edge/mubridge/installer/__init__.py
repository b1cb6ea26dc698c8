"""Installs, updates and rolls back a deployed kit.

It runs as root on a computer that has nothing but Python, straight from mubridge's wheel, so it
imports only the standard library. It must also load on Python 3.8, in order to refuse it.
"""
