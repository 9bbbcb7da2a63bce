"""The one place that turns measurements into findings, ranks them, and decides gates."""
