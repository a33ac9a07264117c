"""A script that runs `ebbtide`, with each metric's label names in the place of its help text.

/metrics lists a metric that has no series yet, but does not say which labels it will have.
"""

import inspect
import runpy

from prometheus_client import core, metrics


def show_labels(metric_class, parameter):
    original = metric_class.__init__

    def init(*arguments, **options):
        call = inspect.signature(original).bind(*arguments, **options)
        call.arguments["documentation"] = " ".join(call.arguments.get(parameter) or ())
        original(*call.args, **call.kwargs)

    metric_class.__init__ = init


if __name__ == "__main__":
    show_labels(metrics.MetricWrapperBase, "labelnames")
    for kind in "Counter", "Gauge", "Histogram", "Summary", "Info":
        show_labels(getattr(core, f"{kind}MetricFamily"), "labels")
    runpy.run_module("ebbtide", run_name="__main__")
