"""What the sources share whose samples are made of several files or arrays. See docs/layouts.md."""
