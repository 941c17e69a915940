"""Preprocessing: statistics and scaling of columns, and stroke features of images."""
