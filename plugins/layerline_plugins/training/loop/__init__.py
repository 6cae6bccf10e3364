"""Updates, validation, reports and saves."""
