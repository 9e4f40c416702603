"""The forms that a circuit can be built in. The window lists them without loading the search."""

CIRCUIT_FORMS = {
    "smallest": "The fewest threshold gates that can be found in the time",
    "two-level": "A sum of products, with negations folded into the weights",
    "as-written": "A neuron for each operator",
}
DEFAULT_SECONDS = 10.0
