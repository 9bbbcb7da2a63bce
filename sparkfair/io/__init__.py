"""What a path names, and how its files are listed, read and written."""
