"""This package leads from an OpenStackSleepTarget to a project, through its namespace's Secret."""
