"""Points the checkout's cluster.yaml at the two loopback nodes, and writes a small dataset."""

import getpass
import json
import random
from pathlib import Path

import yaml

# One core each, so that two trials at a time need both nodes.
RESOURCES = " --num-cpus=1 --num-gpus=0 --object-store-memory=200000000"
OTHER_PORTS = " --min-worker-port=21000 --max-worker-port=21999 --dashboard-agent-listen-port=0"
TOPICS = {"heart": "pulse valve artery", "lung": "cough breath airway", "skin": "rash itch mole"}


def edit_cluster_file(path: Path) -> None:
    config = yaml.safe_load(path.read_bytes())
    config["provider"] |= {"head_ip": "127.0.0.1", "worker_ips": ["127.0.0.2"]}
    config["auth"] |= {"ssh_user": getpass.getuser(), "ssh_private_key": "~/key"}
    config["head_start_ray_commands"][-1] += RESOURCES
    config["worker_start_ray_commands"][-1] += RESOURCES + OTHER_PORTS
    path.write_text(yaml.safe_dump(config))


def write_dataset(path: Path) -> None:
    chance = random.Random(0)
    path.parent.mkdir()
    with path.open("w") as file:
        for number in range(300):
            labels = chance.sample(list(TOPICS), chance.randint(1, 2))
            words = [chance.choice(TOPICS[label].split()) for label in labels]
            print(json.dumps({"text": f"note {number}: {' '.join(words)}", "labels": labels}), file=file)


if __name__ == "__main__":
    edit_cluster_file(Path("cluster.yaml"))
    write_dataset(Path("data/notes.jsonl"))
