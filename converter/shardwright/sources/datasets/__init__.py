"""Published datasets, each a source of a few lines. See docs/layouts.md."""
