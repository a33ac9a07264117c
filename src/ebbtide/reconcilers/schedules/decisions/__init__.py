"""The parts of `decide`, one for each sort of object. Each adds to the plan of a `PlanContext`."""
