"""Stratified samples."""
