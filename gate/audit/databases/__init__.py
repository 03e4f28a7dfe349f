"""Reads tables that may be anyone's, and changes nothing where they are."""
