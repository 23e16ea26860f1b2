"""Networks, learning algorithms and the loop that they share."""
