"""One Ray actor class per pipeline stage. Each wraps a stage class and serves many cameras."""
