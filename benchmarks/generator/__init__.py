"""A seeded, simulated cluster: as the frames that its API server would send, and as a lake of any length."""
