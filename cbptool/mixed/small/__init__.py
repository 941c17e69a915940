"""A mixed network of a few parts, each of which fits on a line or two. It learns to answer as a full one does."""
