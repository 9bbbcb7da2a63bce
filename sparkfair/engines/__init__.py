"""Rows in this process or on Spark, behind one interface, `Dataset`. An engine only groups and sums."""
