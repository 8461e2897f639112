"""The study's figures and the `draw_*` rules. Each also writes its numbers as a tidy table."""
