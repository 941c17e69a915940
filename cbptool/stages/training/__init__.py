"""The train stage: a start, the loop that suits it, and what drives any loop."""
