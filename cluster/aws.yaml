# A head without a GPU, and spot GPU workers that come and go with the work. See docs/cluster.md.
cluster_name: ral-ray
max_workers: &most 8  # EDIT
idle_timeout_minutes: 10

# Ray's own security group admits ssh, and the cluster's nodes to each other.
provider:
  type: aws
  region: us-west-2  # EDIT
  cache_stopped_nodes: true  # `ray down` stops the head and keeps its disk, with the results
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # keeps trials off it
    node_config:
      ImageId: &image ami-00000000000000000  # EDIT: Ubuntu 24.04 with NVIDIA's driver, in your region
      InstanceType: m6i.2xlarge
      BlockDeviceMappings: &disks
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
  gpu:
    min_workers: 1
    max_workers: *most
    resources: {CPU: 8, GPU: 1}
    node_config:
      ImageId: *image
      InstanceType: g6.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disks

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

setup_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=600 update
  - sudo apt-get -o DPkg::Lock::Timeout=600 install --yes python3-venv
head_setup_commands:
  - bash ~/.ral-ray/code/cluster/install.sh head boto3
worker_setup_commands:
  - bash ~/.ral-ray/code/cluster/install.sh worker

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --node-ip-address=$NODE_ADDRESS --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$NODE_ADDRESS
