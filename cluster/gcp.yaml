# A head without a GPU, and spot GPU workers that come and go with the work. See docs/cluster.md.
cluster_name: ral-ray
max_workers: &most 8  # EDIT
idle_timeout_minutes: 10

# Ray adds no firewall rule. The project's network must admit ssh, and the nodes to each other.
provider:
  type: gcp
  project_id: my-project  # EDIT
  region: us-central1  # EDIT
  availability_zone: us-central1-a  # EDIT
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # keeps trials off it
    node_config:
      machineType: n2-standard-8
      disks:
        - &disk
          boot: true
          autoDelete: false  # the results outlive `ray down`
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 200
            sourceImage: projects/PROJECT/global/images/family/FAMILY  # EDIT: Ubuntu 24.04 with NVIDIA's driver
  gpu:
    min_workers: 1
    max_workers: *most
    resources: {CPU: 8, GPU: 1}
    node_config:
      machineType: g2-standard-8  # comes with one L4
      disks:
        - {<<: *disk, autoDelete: true}
      scheduling: {provisioningModel: SPOT, instanceTerminationAction: DELETE, onHostMaintenance: TERMINATE}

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
  - bash ~/.ral-ray/code/cluster/install.sh head google-api-python-client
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
