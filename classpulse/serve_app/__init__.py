"""The Ray Serve application: the HTTP API, the batched classifier and the actor supervisor."""
