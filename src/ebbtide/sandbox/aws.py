"""This module runs MiniStack, an emulator of AWS. It lists databases and caches, but runs none."""

from collections.abc import Callable
from pathlib import Path

from ebbtide.reconcilers import areas
from ebbtide.sandbox import environments
from ebbtide.sandbox.processes import Processes, answers, free_ports
from ebbtide.watchers.resources import Json

REQUIREMENTS = Path(__file__).with_name("ministack.txt")
REGION = "eu-west-1"
_IAM = "arn:aws:iam::000000000000"

#: These variables may be left over from work on a real account. They must be unset, because they
#: would override the sandbox's variables, or be sent along with them.
OVERRIDING = (
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_SESSION_TOKEN",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
)

#: The emulator accepts these settings without checking that what they name exists.
SETTINGS = {
    "EBBTIDE_CLUSTER_NAME": "sandbox",
    "EBBTIDE_AWS_REGION": REGION,
    "EBBTIDE_AWS_DB_SUBNET_GROUP": "sandbox",
    "EBBTIDE_AWS_CACHE_SUBNET_GROUP": "sandbox",
    "EBBTIDE_AWS_SECURITY_GROUPS": "sg-0123456789abcdef0",
    "EBBTIDE_AWS_PERMISSIONS_BOUNDARY": f"{_IAM}:policy/ebbtide-boundary",
    "EBBTIDE_AWS_OIDC_PROVIDER": f"{_IAM}:oidc-provider/oidc.sandbox.invalid",
    "EBBTIDE_AWS_EKS_CLUSTER": "sandbox",
    "EBBTIDE_AWS_OPERATOR_ROLE": f"{_IAM}:role/ebbtide",
}


def grant() -> Json:
    """Return a NamespaceGrant that lets every namespace create every kind but Stack."""
    resources = (kind.resource for kind in areas.kinds(["aws"]))
    # A Stack needs a service role, and the cluster-scoped kinds are not for teams.
    kinds = [each.kind for each in resources if each.namespaced and each.kind != "Stack"]
    return {
        "apiVersion": "aws.ebbtide.io/v1alpha1",
        "kind": "NamespaceGrant",
        "metadata": {"name": "sandbox"},
        "spec": {"namespaceSelector": {}, "kinds": kinds},
    }


def start(directory: Path, processes: Processes, progress: Callable[[str], None]) -> dict[str, str]:
    """Start the emulator, and return the environment variables that lead a client to it."""
    # The emulator gets its own virtual environment, because it pins another version of botocore
    # than ours.
    python = environments.install("MiniStack", REQUIREMENTS, progress)
    (port,) = free_ports(1)
    url, home = f"http://127.0.0.1:{port}", directory / "aws"
    home.mkdir(exist_ok=True)
    # Without these the emulator would listen on every address, and would start and remove
    # containers.
    own = {
        "BIND_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "MINISTACK_HOST": "127.0.0.1",
        "MINISTACK_REGION": REGION,
        "REDIS_HOST": "127.0.0.1",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{home}/no-docker.sock",
        "AWS_EC2_METADATA_DISABLED": "true",
        "LOG_LEVEL": "WARNING",
        "HOME": str(home),
        "TMPDIR": str(home),
        "PERSIST_STATE": "1",
        "STATE_DIR": str(home / "state"),
        "S3_PERSIST": "1",
        "S3_DATA_DIR": str(home / "s3"),
    }
    progress(f"Starting the AWS emulator on {url}")
    # The option -X only puts the folder on the command line, by which the process is recognised.
    command = [str(python), "-X", f"sandbox={home}", "-c", "from ministack.app import main; main()"]
    processes.start(
        "aws", command, ready=lambda: answers(f"{url}/_ministack/health"), variables=own
    )
    return SETTINGS | {
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "sandbox",
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_CONFIG_FILE": str(home / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(home / "no-credentials"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
