"""Starts Ray on 127.0.0.1. By default it would join a running cluster or listen everywhere."""

import ray


def start_local_ray(**options):
    ray.init(
        address="local",
        num_cpus=2,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        object_store_memory=200_000_000,
        **options,
    )
