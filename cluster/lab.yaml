# Your own machines, reached by ssh. Run `ray up cluster.yaml` in the checkout's root; see docs/cluster.md.
cluster_name: ral-ray

provider:
  type: local
  head_ip: 192.0.2.10  # EDIT
  worker_ips: [192.0.2.11, 192.0.2.12]  # EDIT: [] for the head alone
auth:
  ssh_user: ubuntu  # EDIT
  ssh_private_key: ~/.ssh/ral-ray  # EDIT: Ray copies it to the head, so make a key for this cluster

auth_mode: token

# Only these are uploaded, so a sync never touches data or results.
file_mounts:
  ~/.ral-ray/code/ral_ray: ral_ray
  ~/.ral-ray/code/configs: configs
  ~/.ral-ray/code/cluster: cluster
  ~/.ral-ray/code/pyproject.toml: pyproject.toml
  ~/.ral-ray/code/constraints.txt: constraints.txt
rsync_exclude: [__pycache__]
rsync_filter: [.head-only]  # see cluster/install.sh

head_setup_commands:
  - bash ~/.ral-ray/code/cluster/install.sh head
worker_setup_commands:
  - bash ~/.ral-ray/code/cluster/install.sh worker

head_start_ray_commands:
  - ray stop
  # With a fixed list of machines, Ray's newer autoscaler never starts the workers.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1
    --node-ip-address=$NODE_ADDRESS --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$NODE_ADDRESS
