"""The papers' simulation studies, and the runner that they share."""
