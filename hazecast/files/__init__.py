"""Readings, stations and results as files."""
