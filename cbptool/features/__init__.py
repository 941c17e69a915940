"""From a table's columns to features: an encoder for each kind of column, then scaling and projection."""
