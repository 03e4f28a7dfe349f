"""Updates a contract file to match its live table."""
