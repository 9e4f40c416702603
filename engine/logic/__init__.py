"""Boolean functions and the threshold circuits that compute them."""
