"""This area puts namespaces to sleep out of hours, and wakes them.

Start reading at `controllers/schedules.py`. Each folder imports only those listed after it.

    commands/      `ebbtide wake`, `sleep`, `history`, `report`, `estimate`, `migrate` and
                   `restore`, and the area's part of `status` and `plan`
    migration/     the conversion of kube-green's and the downscalers' settings, and the take-over
    controllers/   the informers, the watches and the reconcilers
    reporting/     conditions, status fields, SleepStatuses, Events and metrics
    execution/     batches, retries, and the requests that carry out a plan
    targets/       one file for each sort of thing that sleeps: its reading, decision and patch
    ondemand/      the decisions about requests and idleness, and the slices that lead to the waker
    planning/      the pure `decide`, with coverage, claims, dependencies and stages
    calendars/     the holidays of a HolidayCalendar's sources
    savings/       the arithmetic of ledgers, and their pricing
    notifications/ what a channel is to be told, and in which words
    api/           the kinds, their status, and their cached form
    timetable/     whether a namespace is due awake at an instant
    records/       what a sleep stores on an object, so that it can be undone
"""
