import json

import pytest

from tests.support import objects as o


@pytest.fixture(scope="session")
def crds(sandbox):
    """Stand-ins for the other projects' kinds that can sleep."""
    examples = o.broker(""), o.rollout(""), o.scaled_object(""), o.scaled_job(""), o.route("")
    text = "".join(json.dumps(o.open_crd(each)) for each in examples)
    sandbox.kubectl("apply", "-f", "-", stdin=text)
    sandbox.kubectl("wait", "--for=condition=Established", "-f", "-", stdin=text)
