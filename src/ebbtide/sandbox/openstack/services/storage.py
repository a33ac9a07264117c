"""This module has a driver for Cinder whose volumes have no contents."""

from typing import Any

from cinder.volume.driver import VolumeDriver


def _do_nothing(*_: object, **__: object) -> None:
    pass


class SandboxVolumeDriver(VolumeDriver):
    VERSION = "1"

    check_for_setup_error = _do_nothing
    create_volume = create_cloned_volume = create_volume_from_snapshot = _do_nothing
    extend_volume = delete_volume = create_snapshot = delete_snapshot = _do_nothing
    create_export = ensure_export = remove_export = terminate_connection = _do_nothing

    def clone_image(self, *_: object, **__: object) -> tuple[None, bool]:
        """Report the image as cloned, so that Cinder neither downloads it nor runs qemu-img."""
        return None, True

    def copy_volume_to_image(self, *_: object, **__: object) -> None:
        """Refuse to upload a volume, because the inherited method would run sudo."""
        raise NotImplementedError("The sandbox's volumes have no contents")

    def initialize_connection(self, volume: Any, *_: object, **__: object) -> dict[str, object]:
        return {"driver_volume_type": "iscsi", "data": {"volume_id": volume.id}}

    def get_volume_stats(self, refresh: bool = False) -> dict[str, object]:
        return {
            "vendor_name": "Ebbtide",
            "volume_backend_name": "void",
            "driver_version": self.VERSION,
            "storage_protocol": "iSCSI",
            "multiattach": True,
            "reserved_percentage": 0,
            "total_capacity_gb": 10_000_000,
            "free_capacity_gb": 10_000_000,
        }
