"""What `ray submit cluster.yaml ral_ray/launch.py` runs. It takes the arguments of `ral-ray run`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    script = Path(__file__).resolve()
    if script.parent.name == "ral_ray":  # on the path, the package's own modules would shadow others
        sys.path[:] = [str(script.parents[1]), *(entry for entry in sys.path if entry != str(script.parent))]

    from ral_ray.cli import main
    from ral_ray.orchestration.launcher import prepare_launch

    main(["run", *prepare_launch(script, sys.argv[1:])])
