"""Demonstrations in other libraries' dataset formats, read without those libraries."""
