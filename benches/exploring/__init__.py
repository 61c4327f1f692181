"""The parts of `benches/explore` that need NumPy, DuckDB or ClickHouse."""
