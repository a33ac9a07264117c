"""The flags of `ebbtide run`. They are spelt out, so that asking for help imports no area."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(name: str, text: str, *more: str, **extras: Any) -> Any:
    """A flag, and its variable."""
    variable = "EBBTIDE_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", *more, help=text, envvar=variable, **extras)


def setting(name: str, text: str, default: str = "", **extras: Any) -> Any:
    """A flag of `run`. `Settings` holds its default and reads its variable."""
    text += f" Default: {default}." if default else ""
    return typer.Option(name, help=text, show_default=False, **extras)


Kubeconfig = Annotated[
    Path | None,
    option("kubeconfig", "By default KUBECONFIG, the Pod's credentials or ~/.kube/config."),
]


def run(
    context: typer.Context,
    controllers: Annotated[
        str | None, setting("--controllers", "What to run, with commas.", "schedules")
    ] = None,
    shard: Annotated[
        str | None,
        setting("--shard", "Reconcile only objects with this label ebbtide.io/shard.", "default"),
    ] = None,
    kubeconfig: Kubeconfig = None,
    http_address: Annotated[
        str | None,
        setting("--http-address", "HOST:PORT of the probes and metrics.", "127.0.0.1:8080"),
    ] = None,
    leader_elect: Annotated[
        bool | None,
        setting("--leader-elect/--no-leader-elect", "Act only while holding the Lease.", "on"),
    ] = None,
    operator_namespace: Annotated[
        str | None,
        setting("--operator-namespace", "It holds the Lease and never sleeps.", "the Pod's"),
    ] = None,
    gitops_namespaces: Annotated[
        str | None,
        setting(
            "--gitops-namespaces",
            "Where namespace schedules may change Argo CD and Flux objects, with commas.",
        ),
    ] = None,
    custom_resources: Annotated[
        str | None,
        setting(
            "--custom-resources",
            "The kinds that customResources may name, with commas: "
            "GROUP/VERSION/PLURAL/KIND, and :delete after one that may be deleted.",
        ),
    ] = None,
    longest_override: Annotated[
        str | None, setting("--longest-override", "A SleepOverride ends after this.", "no limit")
    ] = None,
    predecessor_namespaces: Annotated[
        str | None,
        setting(
            "--predecessor-namespaces",
            "Where the Lease of a tool that we replace counts, with commas.",
            "all",
        ),
    ] = None,
    watch_timeout: Annotated[
        str | None, setting("--watch-timeout", "How long one watch request lasts.", "60s")
    ] = None,
    dry_run: Annotated[
        bool | None,
        setting("--dry-run", "Keep watching and log what would change, but write nothing."),
    ] = None,
    log_level: Annotated[
        str | None, setting("--log-level", "debug, info, warning or error.", "info")
    ] = None,
    log_format: Annotated[
        str | None,
        setting("--log-format", "json, console, or auto: console on a terminal.", "auto"),
    ] = None,
    cluster_name: Annotated[
        str | None,
        setting(
            "--cluster-name", "This installation's name in ownership markers. Never change it."
        ),
    ] = None,
    aws_region: Annotated[
        str | None, setting("--aws-region", "Where stacks are made.", "AWS_REGION")
    ] = None,
    aws_db_subnet_group: Annotated[
        str | None, setting("--aws-db-subnet-group", "The DB subnet group of every Postgres.")
    ] = None,
    aws_cache_subnet_group: Annotated[
        str | None, setting("--aws-cache-subnet-group", "The cache subnet group of every Redis.")
    ] = None,
    aws_security_groups: Annotated[
        str | None, setting("--aws-security-groups", "For Postgres and Redis, with commas.")
    ] = None,
    aws_permissions_boundary: Annotated[
        str | None, setting("--aws-permissions-boundary", "The ARN of the boundary of every role.")
    ] = None,
    aws_oidc_provider: Annotated[
        str | None,
        setting("--aws-oidc-provider", "The ARN of the cluster's OIDC provider, for IRSA."),
    ] = None,
    aws_eks_cluster: Annotated[
        str | None, setting("--aws-eks-cluster", "The EKS cluster's name, for Pod Identity.")
    ] = None,
    aws_operator_role: Annotated[
        str | None,
        setting("--aws-operator-role", "The ARN of the operator's own role, for pull Secrets."),
    ] = None,
    aws_tags: Annotated[
        str | None, setting("--aws-tags", "KEY=VALUE for every stack, with commas.")
    ] = None,
    aws_poll_period: Annotated[
        str | None,
        setting("--aws-poll-period", "The shortest wait for a stack that is busy.", "3s"),
    ] = None,
    aws_resync_period: Annotated[
        str | None,
        setting("--aws-resync-period", "How often a settled object is read again.", "5m"),
    ] = None,
    aws_drift_period: Annotated[
        str | None,
        setting("--aws-drift-period", "How often drift is looked for; 0s is never.", "12h"),
    ] = None,
    aws_rate_limit: Annotated[
        str | None, setting("--aws-rate-limit", "CloudFormation calls a second.", "5")
    ] = None,
    openstack_hosts: Annotated[
        str | None,
        setting(
            "--openstack-hosts",
            "The only hosts that credentials may lead to, with commas; * is a wildcard.",
            "any",
        ),
    ] = None,
    openstack_timeout: Annotated[
        str | None, setting("--openstack-timeout", "For one request to OpenStack.", "30s")
    ] = None,
    openstack_poll_period: Annotated[
        str | None,
        setting("--openstack-poll-period", "The shortest wait for a cloud that is at work.", "2s"),
    ] = None,
    openstack_resync_period: Annotated[
        str | None,
        setting("--openstack-resync-period", "How often a settled object is read again.", "5m"),
    ] = None,
    provider_only: Annotated[
        bool | None,
        setting("--provider-only", "Serve only the three kinds of the OpenStack provider."),
    ] = None,
    source: Annotated[
        str | None,
        setting("--source", "Where cluster stacks are published: github or oci.", "github"),
    ] = None,
    local: Annotated[
        bool | None, setting("--local", "Use only the releases that are in --release-dir.")
    ] = None,
    release_dir: Annotated[
        str | None, setting("--release-dir", "It holds cluster-stacks/RELEASE/.", "/tmp/downloads")
    ] = None,
    git_org_name: Annotated[
        str | None, setting("--git-org-name", "The owner of the GitHub repository.", "GIT_ORG_NAME")
    ] = None,
    git_repository_name: Annotated[
        str | None, setting("--git-repository-name", "Its name.", "GIT_REPOSITORY_NAME")
    ] = None,
    github_api_url: Annotated[
        str | None,
        setting("--github-api-url", "The address of GitHub's API.", "https://api.github.com"),
    ] = None,
    oci_repository: Annotated[
        str | None,
        setting("--oci-repository", "The host and path of the releases.", "OCI_REPOSITORY"),
    ] = None,
    oci_plain_http: Annotated[
        bool | None, setting("--oci-plain-http", "Reach that registry without TLS.")
    ] = None,
    source_ca_file: Annotated[
        str | None, setting("--source-ca-file", "More CAs to trust for the source, in PEM.")
    ] = None,
    image_import_timeout: Annotated[
        str | None,
        setting(
            "--image-import-timeout",
            "An import is reported after this long; 0s is never. A bare number is minutes.",
            "1h",
        ),
    ] = None,
    image_import_attempts: Annotated[
        str | None, setting("--image-import-attempts", "How often an import is tried.", "10")
    ] = None,
    image_hosts: Annotated[
        str | None,
        setting(
            "--image-hosts", "Where images that no release names may be uploaded from, with commas."
        ),
    ] = None,
    delete_unused_images: Annotated[
        bool | None,
        setting("--delete-unused-images", "Delete an image of ours once nothing uses it."),
    ] = None,
    clusterstacks_poll_period: Annotated[
        str | None, setting("--clusterstacks-poll-period", "The shortest wait for an import.", "2s")
    ] = None,
    clusterstacks_resync_period: Annotated[
        str | None,
        setting(
            "--clusterstacks-resync-period",
            "How often releases are listed, and images read again.",
            "5m",
        ),
    ] = None,
    chart_hosts: Annotated[
        str | None,
        setting("--chart-hosts", "The only hosts that charts may come from, with commas.", "any"),
    ] = None,
    workload_hosts: Annotated[
        str | None,
        setting("--workload-hosts", "The only hosts that kubeconfigs may lead to.", "any"),
    ] = None,
    allow_kubeconfig_keys: Annotated[
        str | None,
        setting("--allow-kubeconfig-keys", "Of insecure-skip-tls-verify and proxy-url.", "none"),
    ] = None,
    addons_removal_limit: Annotated[
        str | None,
        setting("--addons-removal-limit", "Clusters that may lose an add-on without consent.", "3"),
    ] = None,
    addons_poll_period: Annotated[
        str | None,
        setting("--addons-poll-period", "The shortest wait for a release that is not ready.", "2s"),
    ] = None,
    addons_resync_period: Annotated[
        str | None,
        setting("--addons-resync-period", "How often a ready release is looked at again.", "1m"),
    ] = None,
    helm: Annotated[str | None, setting("--helm", "The program of Helm 4.", "helm")] = None,
    helm_concurrency: Annotated[
        str | None, setting("--helm-concurrency", "How many runs of Helm may work at a time.", "4")
    ] = None,
    helm_waiting_limit: Annotated[
        str | None,
        setting("--helm-waiting-limit", "How many more may wait for readiness or a hook.", "16"),
    ] = None,
) -> None:
    """Run the operator. Each flag is also a variable: --dry-run is EBBTIDE_DRY_RUN."""
    from ebbtide.controlplane.cli import run as command

    command.run({name: value for name, value in context.params.items() if value is not None})
