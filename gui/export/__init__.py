"""The export dialog, and figures of the network and the plots."""
