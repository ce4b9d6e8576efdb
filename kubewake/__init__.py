"""Records what happens in Kubernetes clusters, and says what went wrong, why, and what to change."""
