"""Checks that yield findings, and the comparison of datasets."""
