"""The `drkm4mc` command."""
