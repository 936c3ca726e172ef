"""The ideas that every other package shares: samples, schemas, findings and options."""
