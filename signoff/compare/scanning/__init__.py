"""The work that reads every row."""
