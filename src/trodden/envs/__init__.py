"""Running policies in Gymnasium environments."""
