# What `make cluster` puts in each of its two namespaces, with NAMESPACE filled in.
apiVersion: v1
kind: Namespace
metadata:
  name: NAMESPACE
  labels:
    app.kubernetes.io/managed-by: dropflow
    # Whoever may create pods could otherwise create one that is root on its node.
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dropflow, namespace: NAMESPACE}
automountServiceAccountToken: false
---
# Airflow runs outside the cluster, so it needs a token that lasts. Delete this Secret to revoke it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: dropflow-token
  namespace: NAMESPACE
  annotations: {kubernetes.io/service-account.name: dropflow}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: dropflow, namespace: NAMESPACE}
rules:
  # `patch` relabels the pods that a restarted scheduler takes over.
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # KubernetesPodOperator logs why its pod has not started.
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: dropflow, namespace: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dropflow}
subjects: [{kind: ServiceAccount, name: dropflow, namespace: NAMESPACE}]
