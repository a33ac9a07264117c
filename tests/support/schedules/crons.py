"""Expressions that the parser and the CRD's CEL rule are both held to."""

# Each with its first firing after Monday 2026-06-15 10:00 UTC.
VALID = [
    ("0 8 * * 1-5", "2026-06-16T08:00"),
    ("  0\t8 * *  MON-Fri ", "2026-06-16T08:00"),
    ("00 08 * * sun", "2026-06-21T08:00"),
    ("0 9-9 * * *", "2026-06-16T09:00"),
    ("0 0 * * 1-1", "2026-06-22T00:00"),
    ("20/15 * * * *", "2026-06-15T10:20"),
    ("*/90 * * * *", "2026-06-15T11:00"),
    ("0 8-18/5 ? * *", "2026-06-15T13:00"),
    ("5,,10, * * * *", "2026-06-15T10:05"),
    ("0 0 1 jan,DEC *", "2026-12-01T00:00"),
    ("0 0 31 * *", "2026-07-31T00:00"),
    ("0 0 29 2 *", "2028-02-29T00:00"),
    ("0 0 17 * 5", "2026-06-17T00:00"),
    ("0 0 1-31 * 5", "2026-06-16T00:00"),
    ("0 0 */2 * 5", "2026-06-17T00:00"),
    ("0 0 */1 * 5", "2026-06-19T00:00"),
    ("0 0 30 2 1", "2027-02-01T00:00"),
    ("CRON_TZ=Asia/Tokyo 0 8 * * *", "2026-06-15T23:00"),
    ("TZ=America/New_York 0 8 * * *", "2026-06-15T12:00"),
]

# Each with the parser's complaint, and whether CEL can see the mistake too.
INVALID = [
    ("TZ=UTC", "five fields", True),
    ("@daily", "five fields", True),
    ("0 0 8 * * *", "five fields", True),
    ("0 8 * * 7", "weekday: use 0-6", True),
    ("60 8 * * *", "minute: use 0-59", True),
    ("0 24 * * *", "hour: use 0-23", True),
    ("0 8 0 * *", "day: use 1-31", True),
    ("0 8 L * *", "day: use 1-31", True),
    ("0 8 1W * *", "day: use 1-31", True),
    ("0 8 * * 1#2", "weekday", True),
    ("R 8 * * *", "minute", True),
    ("\u0663 8 * * *", "minute", True),
    (", 8 * * *", "empty", True),
    ("*/0 8 * * *", "above 0", True),
    ("0 8 * * fri-mon", "backwards", False),
    ("0 8 30 2 *", "never fires", False),
    ("TZ=Mars/Olympus 0 8 * * *", "not a time zone", False),
]
