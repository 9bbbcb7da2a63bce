"""What accounts for a gap. These analyses read the rows."""
