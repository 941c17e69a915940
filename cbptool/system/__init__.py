"""Files and the machine's limits, on the standard library alone."""
