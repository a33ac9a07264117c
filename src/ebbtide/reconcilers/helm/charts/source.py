"""This module says where a chart comes from."""

from pydantic import Field

from ebbtide.reconcilers.framework.api.models import Model


class ChartSource(Model):
    repo: str = Field(default="", max_length=2048)
    """This is the URL of a chart repository, or oci://HOST/PATH/NAME."""
    chart: str = Field(default="", max_length=2048)
    """This is the chart's name in the repository, or the URL of a .tgz if `repo` is empty."""
    version: str = Field(default="", max_length=2048)
    """This is the version or the constraint that was asked for."""
    secret_name: str = Field(default="", max_length=2048)
    """This Secret, in the same namespace, holds the credentials for the chart's source."""
    insecure: bool = False
    """The certificate of the chart's source is not verified if this is true."""

    @property
    def request(self) -> tuple[str, str, str]:
        """Return the fields whose change makes it necessary to resolve the version again."""
        return self.repo, self.chart, self.version
