"""Devices and hosts: the mesh, and where batches and parameters lie on it."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from ml_collections import ConfigDict

AXES = ("data", "parameter")


def join_hosts(hosts: ConfigDict) -> None:
    """Meet the run's other processes, if it has any. Call it before JAX computes anything."""
    if jax.distributed.is_initialized():
        return
    if hosts.detect:
        jax.distributed.initialize()
    elif hosts.count > 1:
        if ":" not in hosts.coordinator or hosts.index >= hosts.count:
            raise ValueError(
                "Several hosts need config.hosts.coordinator, the ADDRESS:PORT of host 0, "
                f"and a config.hosts.index from 0 to {hosts.count - 1}."
            )
        jax.distributed.initialize(
            hosts.coordinator,
            hosts.count,
            hosts.index,
            cluster_detection_method="deactivate",
            coordinator_bind_address=hosts.coordinator,  # and not every interface
        )


def make_mesh(parameter_shards: int = 1) -> Mesh:
    """All devices, host by host, so that each host holds consecutive rows of a batch."""
    devices = sorted(jax.devices(), key=lambda device: (device.process_index, device.id))
    if len(devices) % parameter_shards:
        raise ValueError(
            f"config.parameter_shards is {parameter_shards}: "
            f"use a divisor of the number of devices, {len(devices)}."
        )
    grid = np.array(devices).reshape(-1, parameter_shards)
    return Mesh(grid, AXES, axis_types=(AxisType.Auto,) * len(AXES))


def replicated(mesh: Mesh) -> NamedSharding:
    """A copy on every device."""
    return NamedSharding(mesh, PartitionSpec())


def by_rows(mesh: Mesh) -> NamedSharding:
    """A batch's rows, spread over both axes."""
    return NamedSharding(mesh, PartitionSpec(AXES))


def state_shardings(mesh: Mesh, tree: Any) -> Any:
    """Cut each matrix over the parameter axis, along its longest side that divides evenly."""

    def sharding(array: jax.Array) -> NamedSharding:
        sides = [side for side in array.shape if side % mesh.shape["parameter"] == 0]
        if array.ndim < 2 or not sides:
            return replicated(mesh)
        return NamedSharding(
            mesh, PartitionSpec(*[None] * array.shape.index(max(sides)), "parameter")
        )

    return jax.tree.map(sharding, tree)


def place_state(mesh: Mesh, tree: Any) -> Any:
    """Shard a tree of which every host has the same copy."""
    return jax.tree.map(
        lambda array, sharding: jax.make_array_from_callback(
            array.shape, sharding, np.array(array).__getitem__
        ),
        tree,
        state_shardings(mesh, tree),
    )


def place_batch(mesh: Mesh, share: dict[str, np.ndarray]) -> dict[str, jax.Array]:
    """The global batch, of which this host gives its share."""
    return {
        name: jax.make_array_from_process_local_data(by_rows(mesh), rows)
        for name, rows in share.items()
    }


def gather(mesh: Mesh, tree: Any) -> Any:
    """A sharded tree as NumPy arrays. Every host must call it."""
    return jax.device_get(jax.jit(_identity, out_shardings=replicated(mesh))(tree))


def _identity(tree: Any) -> Any:
    return tree


def highest(number: int) -> int:
    """The highest of the hosts' numbers, so that all take the same turn. Every host must call."""
    if jax.process_count() == 1:
        return number
    return int(multihost_utils.process_allgather(np.int32(number)).max())
