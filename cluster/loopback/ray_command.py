"""The `ray` command of the checks' nodes, which asks for no route but that to the head.

RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 keeps Ray from looking for a routed address, but also forbids workers.
"""

import sys

from ray._private import ray_constants, services
from ray.scripts.scripts import main

if __name__ == "__main__":
    ray_constants.ENABLE_RAY_CLUSTER = True
    towards = services.node_ip_address_from_perspective
    services.node_ip_address_from_perspective = lambda head=None: towards(head) if head else "127.0.0.1"
    sys.exit(main())
