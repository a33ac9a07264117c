"""This module lets a test have one server soft-deleted, as a cloud may do with all of them.

Nova's option `reclaim_instance_interval` would do that for every project of the sandbox.
"""

from typing import Any

from nova.compute.api import API


def allow_soft_deletion() -> None:
    """Make Nova keep a deleted server that has the metadata key `soft-delete`."""
    original_delete = API.delete

    def delete(self: Any, context: object, instance: Any) -> None:
        if "soft-delete" in instance.metadata and instance.vm_state != "soft-delete":
            self.soft_delete(context, instance)
        else:
            original_delete(self, context, instance)

    API.delete = delete
