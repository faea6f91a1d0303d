"""The HTTP routes that take data in, and the admission control that they share."""
