"""The paper's simulated and real data, and ways to put gaps into a complete table."""
