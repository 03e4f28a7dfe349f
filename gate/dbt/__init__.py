"""Derives consumers from a dbt project: which model reads which column, and what lies downstream of it."""
