# Build the image from ../deploy/Containerfile, and name it below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kernelsight
spec:
  selector:
    matchLabels: {app: kernelsight}
  template:
    metadata:
      labels: {app: kernelsight}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9477"}
    spec:
      hostPID: true
      hostNetwork: true
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
      containers:
        - name: kernelsight
          image: kernelsight
          command: [/bin/bash, -o, pipefail, -c]
          # The metrics name processes, and are open to whoever can reach the node's address.
          args: ['ks-watch --host "$NODE" --keep 24h --dir /state/history | ks-signal --db /state/signals.db | ks-notify --listen "$ADDRESS:9477"']
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          securityContext: {privileged: true}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          volumeMounts:
            - {name: state, mountPath: /state}
      volumes:
        - {name: state, hostPath: {path: /var/lib/kernelsight, type: DirectoryOrCreate}}
