"""Several methods and seeds, scored on episodes that they were not fitted to."""
