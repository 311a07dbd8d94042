# One sweep as a RayJob, for KubeRay 1.6 or later. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ral-ray
spec:
  # The sweep sizes its trials by the nodes that it finds, so it waits for one GPU worker.
  entrypoint: python /app/ral_ray/launch.py demo resources.workers=1  # EDIT
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"  # keeps trials off it
        dashboard-host: 0.0.0.0  # the operator submits and watches the job through it, with the token
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: head
              image: &image registry.example.org/ral-ray:1  # EDIT: built from cluster/Dockerfile
              imagePullPolicy: Always  # a node may hold an older image with the same tag
              workingDir: /results  # holds data/ and runs/
              volumeMounts:
                - {name: results, mountPath: /results}
              resources:
                limits: {cpu: "4", memory: 16Gi}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: ral-ray}  # EDIT: a claim of yours, which outlives the job
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8  # EDIT
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                imagePullPolicy: Always
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
