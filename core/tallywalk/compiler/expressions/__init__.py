"""The expression language: a subset of Python's syntax, evaluated by closures and never by `eval`.

What depends only on params evaluates to a plain value. What depends on variables evaluates to a `Term`.
"""
