"""The parts of `benches/explore` that need arrays or another engine."""
