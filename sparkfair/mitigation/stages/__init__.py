"""Spark ML stages that reduce disparate impact."""
