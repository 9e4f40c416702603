"""Tables, and how their cells become the numbers that neurons see."""
