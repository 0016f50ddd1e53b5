"""Maturity: how far the record bears out each level, domain and gate. Nothing that grants authority reads it."""
