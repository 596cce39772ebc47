"""Generates programs, judges what each gives, and shrinks those that disagree with their oracle.

Each kind of program is a package, which offers `generate`, `examine`, `summary`, the variants to take in
`ROTATION`, and `runs_for`, `places` and `smaller` for shrinking.
"""
