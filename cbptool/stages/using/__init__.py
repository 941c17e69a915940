"""The stages that put a model to work on new rows."""
