"""Sound files as samples."""
