"""Runs MiniStack, an emulator of AWS. Its databases and caches are only names: none runs."""

from collections.abc import Callable
from pathlib import Path

from ebbtide.sandbox import environments
from ebbtide.sandbox.processes import Processes, answers, free_ports

REQUIREMENTS = Path(__file__).with_name("ministack.txt")
REGION = "eu-west-1"
_IAM = "arn:aws:iam::000000000000"

#: Left over from work on a real account, these would win over ours or be sent along with them.
OVERRIDING = (
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_SESSION_TOKEN",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
)

#: The emulator accepts these without looking for them.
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

GRANT = {
    "apiVersion": "aws.ebbtide.io/v1alpha1",
    "kind": "NamespaceGrant",
    "metadata": {"name": "sandbox"},
    "spec": {
        "namespaceSelector": {},
        "kinds": ["Principal", "S3Bucket", "SQSQueue", "ImageRepository", "Postgres", "Redis"],
    },
}


def start(directory: Path, processes: Processes, progress: Callable[[str], None]) -> dict[str, str]:
    """Returns the variables that lead to it."""
    # Apart, as it pins another botocore than ours.
    python = environments.install("MiniStack", REQUIREMENTS, progress)
    (port,) = free_ports(1)
    url, home = f"http://127.0.0.1:{port}", directory / "aws"
    home.mkdir(exist_ok=True)
    # Left to itself it listens everywhere, and starts and removes containers.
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
    # The option does nothing but name the folder, which is how the process is recognised.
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
