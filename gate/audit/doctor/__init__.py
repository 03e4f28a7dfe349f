"""Tries each service, permission and topic that a config names, and changes nothing."""
