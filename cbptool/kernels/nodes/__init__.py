"""The nodes of an FSM network."""
