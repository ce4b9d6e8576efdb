"""From a growing lake to alerts: follow findings, fold them into incidents, and word them for each sink."""
