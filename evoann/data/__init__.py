"""Reading files, column kinds, coding, splits and built-in data."""
