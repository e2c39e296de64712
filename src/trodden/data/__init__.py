"""Demonstrations and MDPs, read and checked once, and the archive that models are saved in."""
