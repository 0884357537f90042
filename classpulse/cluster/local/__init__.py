"""Ray and Redis on a single machine, for `classpulse up` and the commands that open its store."""
