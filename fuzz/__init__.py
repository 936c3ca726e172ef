"""Coverage-guided fuzzing of every parser and compiled kernel. See docs/fuzzing.md."""
