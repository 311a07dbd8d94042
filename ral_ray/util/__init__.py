"""Small parts that know nothing of active learning."""
