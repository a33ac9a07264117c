"""This module writes the services' configuration files, and sets the variables that name them."""

import json
import shutil
from pathlib import Path

from ebbtide.sandbox.openstack.cloud import PROGRAMS, REGION, SandboxCloud

Sections = dict[str, dict[str, object]]

#: `services/` is imported under this name in OpenStack's environment, which lacks Ebbtide.
PACKAGE = "sandbox_services"
SOURCE = Path(__file__).with_name("services")

# Heartbeats stop while the sandbox is down or short of CPU. The host must still count as up.
_HOST = {"my_ip": "127.0.0.1", "service_down_time": 10**9, "report_interval": 3600}


def prepare_scratch(cloud: SandboxCloud) -> None:
    """Empty the scratch folder, and put the code and the programs that the services need in it."""
    shutil.rmtree(cloud.scratch, ignore_errors=True)
    library = cloud.scratch / "lib"
    shutil.copytree(SOURCE, library / PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
    # Neutron finds its drivers by entry point alone.
    metadata = library / f"{PACKAGE}-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        f"[neutron.ml2.mechanism_drivers]\nsandbox = {PACKAGE}.switch:SandboxMechanismDriver\n"
    )
    # Importing os-brick runs grep. Nothing else is on the PATH, so no service can run sudo.
    (cloud.scratch / "bin").mkdir()
    (cloud.scratch / "bin/grep").symlink_to(shutil.which("grep") or "/bin/grep")


def variables(cloud: SandboxCloud) -> dict[str, str]:
    """Return the whole environment of a service's process."""
    scratch = str(cloud.scratch)
    return {
        "HOME": scratch,
        "TMPDIR": scratch,
        "PATH": f"{scratch}/bin",
        "PYTHONPATH": f"{scratch}/lib",
        "PYTHONUTF8": "1",
        "OPENBLAS_NUM_THREADS": "1",
        **{f"OS_{program.upper()}_CONFIG_DIR": scratch for program in PROGRAMS},
        "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
        "OS_NOVA_CONFIG_FILES": f"{_packaged_file(cloud, 'nova/api-paste.ini')};nova.conf",
        "OS_NOVA_DISABLE_EVENTLET_PATCHING": "true",
        "OS_CINDER_DISABLE_EVENTLET_PATCHING": "true",
    }


def write(cloud: SandboxCloud, program: str, *, amphora_network: str = "") -> Path:
    """Write the program's configuration file, and return its path."""
    sections = _common(cloud, program)
    own = {
        "keystone": _keystone(cloud),
        "glance": _glance(cloud),
        "placement": {"placement_database": _database("placement")},
        "nova": _nova(cloud),
        "neutron": _neutron(cloud),
        "cinder": _cinder(cloud),
        "octavia": _octavia(cloud, amphora_network),
    }
    for name, options in own[program].items():
        sections.setdefault(name, {}).update(options)
    lines = []
    for name, options in sections.items():
        lines += [f"[{name}]", *(f"{option} = {value}" for option, value in options.items())]
    path = cloud.scratch / ("glance-api.conf" if program == "glance" else f"{program}.conf")
    # A single dollar sign would refer to another option.
    path.write_text("".join(f"{line}\n" for line in lines).replace("$", "$$"))
    return path


def write_clouds_yaml(cloud: SandboxCloud) -> None:
    clouds = {user: cloud.entry(user) for user in ("demo", "admin")}
    (cloud.home / "clouds.yaml").write_text(json.dumps({"clouds": clouds}, indent=2))


def _packaged_file(cloud: SandboxCloud, name: str) -> Path:
    return cloud.python.parents[1] / "etc" / name


def _database(name: str) -> dict[str, object]:
    """Return the options that name a database in the data folder.

    The path is relative, because Nova stores this URL and the folder gets copied.
    """
    return {"connection": f"sqlite:///{name}.db"}


def _login(cloud: SandboxCloud) -> dict[str, object]:
    return {"auth_type": "password", "region_name": REGION, **cloud.auth("service")}


def _common(cloud: SandboxCloud, program: str) -> Sections:
    return {
        "DEFAULT": {
            "host": "sandbox",
            "state_path": cloud.data,
            "transport_url": "fake://",
            "rpc_response_timeout": 600,
        },
        "database": _database(program),
        "oslo_concurrency": {"lock_path": cloud.scratch / f"{program}-locks"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "keystone_authtoken": {
            **_login(cloud),
            "www_authenticate_uri": cloud.root("identity"),
            "service_token_roles_required": True,
        },
    }


def _keystone(cloud: SandboxCloud) -> Sections:
    return {
        "cache": {"enabled": True, "backend": "oslo_cache.dict"},
        "identity": {"password_hash_rounds": 4},
        "credential": {"key_repository": cloud.data / "credential-keys"},
        "fernet_receipts": {"key_repository": cloud.data / "fernet-keys"},
        "fernet_tokens": {"key_repository": cloud.data / "fernet-keys"},
    }


def _glance(cloud: SandboxCloud) -> Sections:
    stores = {
        "files": "images",
        "os_glance_staging_store": "image-staging",
        "os_glance_tasks_store": "image-tasks",
    }
    return {
        "DEFAULT": {
            "enabled_backends": "files:file",
            "enabled_import_methods": "[glance-direct,web-download]",
        },
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": _packaged_file(cloud, "glance/glance-api-paste.ini"),
        },
        "glance_store": {"default_backend": "files"},
        # Glance refuses loopback unless it is listed. An empty list of ports allows any port.
        "import_filtering_opts": {"allowed_hosts": "[127.0.0.1]", "allowed_ports": "[]"},
        **{name: {"filesystem_store_datadir": cloud.data / to} for name, to in stores.items()},
    }


def _nova(cloud: SandboxCloud) -> Sections:
    return {
        "DEFAULT": {
            **_HOST,
            "compute_driver": "fake.SandboxHypervisor",
            "allow_resize_to_same_host": True,
            "block_device_allocate_retries": 600,
            "block_device_allocate_retries_interval": 1,
        },
        "api_database": _database("nova_api"),
        "filter_scheduler": {"track_instance_changes": False},
        "quota": {"instances": 100, "cores": 400, "ram": 400 * 1024},
        "vnc": {"enabled": False},
        "service_user": {**_login(cloud), "send_service_user_token": True},
        "cinder": {**_login(cloud), "catalog_info": "block-storage::publicURL"},
        "neutron": _login(cloud),
        "placement": _login(cloud),
    }


def _neutron(cloud: SandboxCloud) -> Sections:
    return {
        "DEFAULT": {
            "api_paste_config": _packaged_file(cloud, "neutron/api-paste.ini"),
            "core_plugin": "ml2",
            "service_plugins": "router",
            "send_events_interval": 1,
            # There are no agents.
            "rpc_workers": 0,
            "dhcp_agent_notification": False,
            "network_auto_schedule": False,
            "router_auto_schedule": False,
        },
        "ml2": {
            "type_drivers": "flat,vxlan",
            "project_network_types": "vxlan",
            "mechanism_drivers": "sandbox",
            "extension_drivers": "port_security",
        },
        "ml2_type_vxlan": {"vni_ranges": "1:4000"},
        "quotas": {
            "quota_floatingip": 100,
            "quota_security_group": 100,
            "quota_security_group_rule": 1000,
        },
        "nova": _login(cloud),
        "placement": _login(cloud),
    }


def _cinder(cloud: SandboxCloud) -> Sections:
    return {
        "DEFAULT": {
            **_HOST,
            "api_paste_config": _packaged_file(cloud, "cinder/api-paste.ini"),
            "resource_query_filters_file": _packaged_file(cloud, "cinder/resource_filters.json"),
            "enabled_backends": "void",
            "glance_api_servers": cloud.origin("image"),
            "scheduler_driver_init_wait_time": 1,
            "quota_volumes": 200,
            "quota_gigabytes": 10_000,
        },
        "void": {"volume_driver": f"{PACKAGE}.storage.SandboxVolumeDriver"},
        "service_user": {**_login(cloud), "send_service_user_token": True},
        "nova": _login(cloud),
    }


def _octavia(cloud: SandboxCloud, amphora_network: str) -> Sections:
    return {
        # oslo.db's own choice of pool for SQLite refuses the default timeout.
        "database": {"pool_timeout": ""},
        # A message can reach the worker just before the API commits. It then looks again at once.
        "haproxy_amphora": {"api_db_commit_retry_initial_delay": 0},
        "oslo_messaging": {"topic": "octavia"},
        "certificates": {
            "cert_manager": "noop_cert_manager",
            "ca_certificate": cloud.data / "ca.pem",
            "ca_private_key": cloud.data / "ca.key",
            "server_certs_key_passphrase": cloud.password,
        },
        # With the no-op network driver, Neutron would not know a load balancer's port.
        "controller_worker": {
            "amphora_driver": "amphora_noop_driver",
            "compute_driver": "compute_nova_driver",
            "image_driver": "image_glance_driver",
            "network_driver": "allowed_address_pairs_driver",
            "client_ca": cloud.data / "ca.pem",
            "amp_boot_network_list": amphora_network,
            "amp_flavor_id": "amphora",
            "amp_image_tag": "amphora",
            "amp_active_retries": 600,
            "amp_active_wait_sec": 1,
        },
        "networking": {"max_retries": 120},
        "service_auth": _login(cloud),
        "neutron": _login(cloud),
    }
