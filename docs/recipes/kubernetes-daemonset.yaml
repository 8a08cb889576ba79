# One leasereap on each node, for the local volumes under /srv/volumes.
# Read what it can and cannot free first: ../internals/daemonset.md
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: leasereap
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: leasereap}
  template:
    metadata:
      labels: {app.kubernetes.io/name: leasereap}
    spec:
      # Shows every pod's processes, each with the pid that it has in its own container.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: leasereap
          image: your-registry.example/leasereap:VERSION
          # Never add --pid-space shared: it would also vouch for other nodes' records on a network volume.
          args:
            - watch
            - --metrics=0.0.0.0:9464
            # Examples: list your own sources. Leave out the volumes of gVisor and Kata pods,
            # whose processes the node cannot see: their live owners would look dead.
            - /srv/volumes/*/leases
            - pidfile=/srv/volumes/*/pids
          env:
            - {name: XDG_STATE_HOME, value: /state}
          livenessProbe:
            # Not /healthz, which also fails for one volume that hangs. A restart would not cure that.
            tcpSocket: {port: 9464}
            timeoutSeconds: 5
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # To remove any user's records, and to ask first whether a process has them open.
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE, FOWNER, LEASE]}
            # A confined SELinux type would hide the processes of other pods.
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: volumes, mountPath: /srv/volumes, mountPropagation: HostToContainer}
            - {name: state, mountPath: /state}
      volumes:
        - name: volumes
          hostPath: {path: /srv/volumes, type: DirectoryOrCreate}
        # The notes on owners outlive this pod, and a reboot.
        - name: state
          hostPath: {path: /var/lib/leasereap, type: DirectoryOrCreate}
