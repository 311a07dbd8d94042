"""The settings that several layers read, and how settings are parsed."""
