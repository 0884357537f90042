"""Run a Ray worker node bound to loopback, which `ray start` supports for a head node only."""

import json
import os
import sys
import time

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    options = json.loads(sys.argv[1])
    node = Node(
        RayParams(
            gcs_address=options["address"],
            node_ip_address="127.0.0.1",
            num_cpus=int(options["num-cpus"]),
            object_store_memory=int(options["object-store-memory"]),
            dashboard_agent_listen_port=options["dashboard-agent-listen-port"],
            # By default, two nodes that start together on one machine get the same socket paths.
            raylet_socket_name=f"{options['temp-dir']}/raylet-{os.getpid()}",
            plasma_store_socket_name=f"{options['temp-dir']}/plasma-{os.getpid()}",
            min_worker_port=0,
            max_worker_port=0,
        ),
        head=False,
    )
    while not node.dead_processes():
        time.sleep(1)
