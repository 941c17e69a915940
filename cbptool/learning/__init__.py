"""What the learners share: the target and its loss, weighted rows, and a loop's resumable state."""
