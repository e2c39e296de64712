"""For each study in `experiments`: its page's `sections`, its `table` and an `overview` figure."""
