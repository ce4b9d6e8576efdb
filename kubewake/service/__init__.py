"""The long-running processes, with their health and metrics."""
