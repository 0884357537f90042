"""Data sets, training, evaluation and the classroom simulator."""
