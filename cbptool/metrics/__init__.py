"""Figures of predictions against the truth, on arrays, gathered block by block in bounded memory."""
