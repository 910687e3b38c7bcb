apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
# It may change nothing outside its container.
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: OPEN_FILES
# There is no DNS. Pods are given addresses.
resolvConf: ""
# The disk is the host's, and how full it is says nothing about this node.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
