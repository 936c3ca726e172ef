"""What can be read as samples."""
