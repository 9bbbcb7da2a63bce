"""Each builder takes a report's data, and gives no blocks if its part is absent."""
