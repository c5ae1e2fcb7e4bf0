"""Statistics and rankings: numbers in, numbers out."""
