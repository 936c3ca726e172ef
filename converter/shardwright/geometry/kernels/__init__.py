"""Loops that Numba compiles and `geometry.native` runs. They are imported only to be compiled.

A kernel takes flat arrays and returns an integer. It cannot allocate or raise, so its caller supplies
working memory. Indices are unsigned, which spares the test for a negative one at every access.
"""
