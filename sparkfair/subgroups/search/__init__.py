"""The one exact search, over cells and their weights."""
