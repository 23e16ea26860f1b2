"""Readers and a writer of demonstration files: episodes of observations and actions."""
