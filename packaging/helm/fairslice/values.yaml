# Built from packaging/Containerfile, and pushed where the nodes can pull it.
image: ""
# The stock kube-scheduler, of the cluster's own version.
schedulerImage: ""

# That of NVIDIA's container runtime, or "" if it is the nodes' default.
runtimeClassName: nvidia
# The GPU nodes. They must not offer their GPUs through a device plugin too.
nodeSelector:
  fairslice/gpus: "true"
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
# On each of them, for the daemon's state, the interposer and the pods' pages.
hostDir: /var/lib/fairslice-host

# Also take the pods that ask for nothing but nvidia.com/gpu.
wholeGpus: true
policy: oef-coop
# Weights and speeds by namespace, as the text of a CSV file.
tenants: ""

# Where the API server reaches the webhook if not through its Service, as https://ADDRESS:PORT.
webhookUrl: ""
