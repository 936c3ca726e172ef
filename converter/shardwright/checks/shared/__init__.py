"""The checks that `convert` and `validate` share, a file each. `checks/base.py` says what one is."""
