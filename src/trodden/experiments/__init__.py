"""The studies of the papers, over seeds."""
