"""The mixed network: a plain sum of curves, soft rules and prototypes."""
