"""Tables in any container: their rows, their columns and the meaning of their cells."""
