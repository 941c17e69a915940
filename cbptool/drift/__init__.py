"""A small profile of the training columns, and how new rows differ from it."""
