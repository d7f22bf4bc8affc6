"""Prove that a data migration is right, and record who agreed."""

__version__ = "0.1.0"
