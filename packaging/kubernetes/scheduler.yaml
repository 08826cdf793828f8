# Runs a sweep's scheduler inside the cluster, with the least permissions that it needs. Set the
# image, which must also hold your project in /project, and then:
#
#   kubectl apply --namespace NAMESPACE --filename scheduler.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rung-scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rung-scheduler
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  # The workers' invitation. rung never reads a Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  # To say why a worker is waiting, or has died.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rung-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rung-scheduler
subjects:
  - kind: ServiceAccount
    name: rung-scheduler
---
# For the sweep folder. Only the scheduler mounts it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rung-sweeps
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 100Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rung-scheduler
spec:
  # A scheduler that is evicted or killed is started again, and resumes the sweep.
  backoffLimit: 6
  podReplacementPolicy: Failed
  template:
    spec:
      serviceAccountName: rung-scheduler
      restartPolicy: Never
      securityContext:
        fsGroup: 1000
        # Or every mount would open the sweep's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: scheduler
          image: your-image
          command:
            - sh
            - -c
            - |
              [ -e /sweeps/sweep/catalog.db ] && exec rung resume /sweeps/sweep
              exec rung run /project/sweep.yaml --dir /sweeps/sweep
          resources:
            requests: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: sweeps, mountPath: /sweeps}
      volumes:
        - name: sweeps
          persistentVolumeClaim: {claimName: rung-sweeps}
