"""The type of every argument that names a place."""

import click

PATH = click.Path(readable=False)
"""Text that the shell completes as a file's name. Click checks nothing: it may be a URL or a pattern."""
