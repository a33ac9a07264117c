"""These modules build what Ebbtide did not build, and drive the sleep targets for it."""
