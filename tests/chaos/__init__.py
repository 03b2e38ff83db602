"""The seeded fault suite. `python -m tests.chaos` is the long run; test_chaos.py holds the short ones."""
