"""The solvers of the penalised risk. Each stops on the duality gap, and reports the gap that it reached."""
