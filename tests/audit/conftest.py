import importlib.util

# An audit runs on real Numba.
collect_ignore_glob = [] if importlib.util.find_spec("numba") else ["test_*.py"]
