"""What a check tells its user: errors with their cause, and the table of layers."""
