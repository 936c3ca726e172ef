"""A dataset on one page to share: as HTML, and as a Hugging Face dataset card."""
