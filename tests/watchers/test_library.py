import subprocess
import sys

import pytest

pytestmark = pytest.mark.program

GENERATED = "[m for m in sys.modules if m.startswith('kubernetes_asyncio.client.') and '_v1' in m]"


def printed(code):
    """By a new interpreter, as this one may have imported anything."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_operator_imports_none_of_the_generated_classes():
    code = "import sys, ebbtide.controlplane.manager as m; m.areas.kinds()"
    assert printed(f"{code}; print({GENERATED})") == "[]"


@pytest.mark.parametrize("first", ["ebbtide.watchers.transport.library", "kubernetes_asyncio"])
def test_the_whole_library_still_works(first):
    code = f"import {first}, ebbtide.watchers.transport.library, kubernetes_asyncio as k"
    used = "k.client.V1Pod(kind='Pod').kind, k.client.models.V1Pod.__name__, k.watch.Watch.__name__"
    assert printed(f"{code}; print({used})") == "Pod V1Pod Watch"
