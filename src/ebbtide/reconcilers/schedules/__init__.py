"""This area puts namespaces to sleep out of hours, and wakes them.

Start reading at `controllers/schedules.py`. Each folder imports only those listed after it.

    commands/      `ebbtide wake`, `sleep` and `restore`, and the area's `status` and `plan`
    controllers/   the informers, the watches and the reconcilers
    reporting/     conditions, status fields, Events and metrics
    execution/     batches, retries, and the requests that carry out a plan
    targets/       one file for each sort of thing that sleeps: its reading, decision and patch
    planning/      the pure `decide`, with coverage, claims, stages and the targets' protocol
    calendars/     the holidays of a HolidayCalendar's sources
    api/           the kinds, their status, and their cached form
    timetable/     whether a namespace is due awake at an instant
    records/       what a sleep stores on an object, so that it can be undone
"""
