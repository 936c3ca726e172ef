"""The built-in steps, a file each. `base` says what a step is, and `pipeline` runs them."""
