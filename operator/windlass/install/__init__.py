"""What an installation is made of: roles, webhook configurations and the Helm hooks."""
