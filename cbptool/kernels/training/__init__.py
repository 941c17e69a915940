"""The CBP network: its forward pass, its losses and backpropagation."""
