"""Networks, data, training and files. No Qt, no printing."""
