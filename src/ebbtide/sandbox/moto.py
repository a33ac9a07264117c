"""This module runs moto, a second emulator of AWS, for the services that MiniStack lacks."""

from collections.abc import Callable
from pathlib import Path

from ebbtide.sandbox import environments
from ebbtide.sandbox.processes import Processes, answers, free_ports

REQUIREMENTS = Path(__file__).with_name("moto.txt")
#: The AWS SDKs read the endpoints of these services from `AWS_ENDPOINT_URL_<SERVICE>`.
SERVICES = ("APPLICATION_AUTO_SCALING", "EKS", "REDSHIFT")


def start(directory: Path, processes: Processes, progress: Callable[[str], None]) -> str:
    """Start the emulator, and return its URL. It keeps its data only in memory."""
    python = environments.install("moto", REQUIREMENTS, progress)
    (port,) = free_ports(1)
    url, home = f"http://127.0.0.1:{port}", directory / "moto"
    home.mkdir(exist_ok=True)
    variables = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
        # Otherwise any web page could call it from the user's browser.
        "MOTO_DISABLE_GLOBAL_CORS": "true",
    }
    progress(f"Starting the second AWS emulator on {url}")
    # The option -X only puts the folder on the command line, by which the process is recognised.
    command = [str(python), "-X", f"sandbox={home}", "-m", "moto.server"]
    processes.start(
        "moto",
        [*command, "--host=127.0.0.1", f"--port={port}"],
        ready=lambda: answers(f"{url}/moto-api/"),
        variables=variables,
    )
    return url


def variables(url: str) -> dict[str, str]:
    """Return the environment variables that send the calls of `SERVICES` to the emulator."""
    return {f"AWS_ENDPOINT_URL_{service}": url for service in SERVICES}
