"""Analysis of recorded lessons in one process, with the same stages as live cameras."""
