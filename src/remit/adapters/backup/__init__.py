"""Backups as files: where they go, what of a home they hold, and their format."""
