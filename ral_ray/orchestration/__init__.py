"""Everything that touches Ray."""

import os

from ral_ray.util.process import collect_garbage_rarely

if "RAY_RAYLET_PID" in os.environ:  # a worker, whose libraries have loaded by the time that it is called
    collect_garbage_rarely()
