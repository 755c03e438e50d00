# Runs the follower in the cluster that it follows. Apply what `earmark follow kubernetes --manifests`
# prints first, and give it the server's address and an admin's token:
#
#   kubectl -n earmark create secret generic earmark \
#       --from-literal EARMARK_SERVER=https://earmark.example.org:7447 --from-literal EARMARK_TOKEN=...
apiVersion: apps/v1
kind: Deployment
metadata: {name: follower, namespace: earmark}
spec:
  replicas: 1
  strategy: {type: Recreate}    # only one follower acts on a cluster
  selector: {matchLabels: {app: earmark-follower}}
  template:
    metadata: {labels: {app: earmark-follower}}
    spec:
      serviceAccountName: follower
      # It must be able to start when every node is reserved, since nothing else opens them. No
      # reservation is planned on all of its node, so it is best on one without GPUs.
      tolerations:
      - {key: earmark/reserved, operator: Exists}
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
          - weight: 50
            preference:
              matchExpressions: [{key: nvidia.com/gpu.product, operator: DoesNotExist}]
      containers:
      - name: follower
        image: earmark    # one of your own: Debian, with the package earmark installed
        command: [earmark, follow, kubernetes, --notice, 1h]
        envFrom: [{secretRef: {name: earmark}}]
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65534
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
