"""Sessions, SQL text, plans and transfer. Every private call of Spark is in `internals`."""
