"""The functions behind both `kubewake.open` and the command line."""
