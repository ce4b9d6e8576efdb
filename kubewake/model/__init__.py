"""The observation, its schemas and its wire form. Imports nothing else of kubewake."""
