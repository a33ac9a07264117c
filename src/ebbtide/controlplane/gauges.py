"""This module defines the gauges that all areas share. Each is read when it is scraped."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Info
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ebbtide import __version__
from ebbtide.controlplane.leader import Election
from ebbtide.controlplane.workers import Workers
from ebbtide.watchers.informer import Informer


class Gauges(Collector):
    def __init__(self, registry: CollectorRegistry, shard: str) -> None:
        self._workers: list[tuple[Workers, Election | None]] = []
        self._leading = Gauge(
            "leader_election_master_status",
            "This is 1 while this process holds the Lease.",
            ["name"],
            registry=registry,
        )
        self._contact = Gauge(
            "ebbtide_watch_last_contact_timestamp_seconds",
            "The API server last answered a watch at this time.",
            ["controller", "resource"],
            registry=registry,
        )
        Gauge(
            "ebbtide_python_allocated_blocks",
            "This many blocks of Python's heap are in use. Unlike resident memory, it falls again.",
            registry=registry,
        ).set_function(sys.getallocatedblocks)
        build = Info("ebbtide_build", "This names the version and the shard.", registry=registry)
        build.info({"version": __version__, "shard": shard})
        registry.register(self)

    def follow(
        self,
        area: str,
        informers: list[Informer[Any]],
        workers: list[Workers],
        election: Election | None,
    ) -> None:
        """Add an area's informers, workers and election to what the gauges report."""
        self._workers += [(each, election) for each in workers]
        if election:
            self._leading.labels(election.key.name).set_function(lambda: election.is_leader)
        for informer in informers:
            gauge = self._contact.labels(area, str(informer.resource))
            gauge.set_function(partial(getattr, informer, "last_contact"))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "ebbtide_object_condition",
            "This is 1 while the condition is True.",
            labels=["controller", "kind", "namespace", "name", "type", "reason"],
        )
        for workers, election in self._workers:
            if election and not election.is_leader:
                continue
            for obj in workers.objects():
                name = [workers.name, obj.resource.kind, *obj.key]
                for c in obj.status.conditions:
                    family.add_metric([*name, c.type, c.reason], c.status == "True")
        yield family
