"""The commands that belong to no one program. Each imports its work only when it runs."""
