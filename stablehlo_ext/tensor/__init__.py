"""The array notation in which decompositions are written."""
