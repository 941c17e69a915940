"""Effects: how much each column moves a row's score, as Shapley values against a stored background."""
