"""Groups, rows and markers in one call."""
