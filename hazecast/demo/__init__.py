"""A whole network on one machine, driven through the commands as a user would."""
