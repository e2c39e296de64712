"""Errors, progress bars, seeds and files: what every layer may use."""

VERSION = "0.1.0"
