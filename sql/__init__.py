"""DuckDB views, macros and ready-made queries."""
