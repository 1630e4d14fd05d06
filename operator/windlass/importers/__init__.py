"""Turns the configuration of Torque, PBS Pro, Maui and YARN into manifests. `run.import_site` is the way in."""
