"""Writing, reading and looking after the Parquet files."""
