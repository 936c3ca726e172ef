"""Folders of text files, as they are or packed into token sequences."""
