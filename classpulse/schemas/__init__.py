"""Settings, API models and the messages between stages. Imports no other package."""
