"""A source tree of Ebbtide that can be run: the present one, or the released one from git."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.commands import environment

RELEASE = "5732528e86328237d0acdc37bd8d04c3cf2558b1"
ROOT = Path(__file__).parents[3]


@dataclass(frozen=True)
class Checkout:
    root: Path

    @property
    def variables(self):
        """With these, Python imports `ebbtide` from this tree and not from the installed one."""
        return {"PYTHONPATH": str(self.root / "src")}

    def python(self, *arguments, codes=(0,), **variables):
        """Returns the standard output."""
        done = subprocess.run(
            [sys.executable, "-P", *arguments],
            env=environment(**self.variables | variables),
            capture_output=True,
            text=True,
        )
        assert done.returncode in codes, done.stderr
        assert done.stdout, done.stderr
        return done.stdout

    def ebbtide(self, *arguments, **options):
        return self.python("-m", "ebbtide", *arguments, **options)


PRESENT = Checkout(ROOT)


def has_history():
    """A source archive has none, and a shallow clone may not reach back to the release."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        return False
    return _git("cat-file", "-e", f"{RELEASE}^{{tree}}").returncode == 0


def released(directory):
    """Unpacks the released commit into an empty directory."""
    archive = _git("archive", RELEASE)
    assert archive.returncode == 0, archive.stderr.decode()
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    checkout = Checkout(directory)
    imported = checkout.python("-c", "import ebbtide; print(ebbtide.__file__)")
    assert Path(imported.strip()).is_relative_to(directory), f"Python imports {imported}"
    return checkout


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
