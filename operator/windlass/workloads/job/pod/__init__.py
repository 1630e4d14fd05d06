"""The manifests of a job's pods, and of the objects that go with them. Pure."""
