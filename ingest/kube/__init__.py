"""Reading a live cluster. No other package uses the Kubernetes client."""
