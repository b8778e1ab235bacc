"""Which method is best on this data."""
