"""This package is the command line. `main` lists the commands, each of which is a module here.

A command's module has `add_arguments(parser)` and `run(arguments)`, and its docstring is the text
that --help shows. It imports its libraries inside `run`, so that the other commands start fast.
"""
