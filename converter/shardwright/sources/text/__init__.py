"""A folder of text files as a source. See docs/text.md."""

from shardwright.sources.text.files import TextFolder

SOURCE = TextFolder
