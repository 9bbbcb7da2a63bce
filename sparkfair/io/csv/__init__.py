"""CSV as people save it, read alike in process and by Spark."""
