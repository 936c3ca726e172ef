"""Rewriting a store of fields into chunks that suit windows."""
