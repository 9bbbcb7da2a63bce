"""Hide small groups from a report, so that no arithmetic on what is shown gives their counts."""
