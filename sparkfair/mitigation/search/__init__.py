"""Less discriminatory alternatives, and decisions before and after a fix."""
