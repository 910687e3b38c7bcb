# The pod of each task under KubernetesExecutor. Run `make up` after a change.
# The stack adds the image, the command's arguments, and the variables of .env. See docs/scaling.md.
apiVersion: v1
kind: Pod
metadata:
  name: task
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  # A task gets 15 s of these to finish. The rest are for its log to reach the bucket.
  terminationGracePeriodSeconds: 45
  securityContext:
    runAsNonRoot: true
    runAsUser: 50000
    runAsGroup: 50000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: base
      # A tag is a digest of the image's content.
      imagePullPolicy: IfNotPresent
      # So that the scheduler's log says why a pod failed before its task began.
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: 250m, memory: 512Mi}
      # Pods do not get .private.env. If tasks read variables from it, put those in a Secret of this name.
      envFrom:
        - secretRef: {name: private-env, optional: true}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: logs, mountPath: /opt/airflow/logs}
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: logs, emptyDir: {}}
