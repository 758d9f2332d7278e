"""The result of an assessment, by subgroup and beside another model."""
