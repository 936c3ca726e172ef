"""A dataset opened for looking at, piece by piece and from several threads. See docs/browse.md."""
