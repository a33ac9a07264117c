"""This package lists the holidays of a HolidayCalendar's sources.

The calendar's reconciler stores that list in the status. Schedules read nothing else, so a source
that breaks leaves the last good list in force.
"""
