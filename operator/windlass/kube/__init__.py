"""Speaking to an API server: credentials, errors, the two clients, Events and the lease."""
