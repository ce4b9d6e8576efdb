"""Takes records from a watcher or a consumer to where they are safe."""
