"""What `ray submit cluster.yaml ral_ray/launch.py` runs. It takes the arguments of `ral-ray run`."""

import sys

from ral_ray.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
