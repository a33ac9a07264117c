"""This package has the servers that people reach. None of them has cloud credentials."""

#: The servers list this many objects at a time. A SleepStatus with a full history has 30 kB, and a
#: page of a list is in memory twice.
PAGE_SIZE = 25
