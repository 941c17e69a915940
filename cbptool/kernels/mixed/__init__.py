"""The kernels of the mixed network: curves, trees and rules, and prototypes."""
