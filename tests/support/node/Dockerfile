# One Kubernetes node with its control plane and a registry. Kubernetes's own programs are mounted.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        catatonit containerd containernetworking-plugins docker-registry etcd-server iptables runc \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=$PATH:/opt/kubernetes/bin KUBECONFIG=/etc/kubernetes/super-admin.conf
# Overlay mounts do not stack on the container's own.
VOLUME /var/lib/containerd /var/lib/kubelet /var/lib/etcd /var/lib/docker-registry /var/log
COPY . /opt/node/
CMD ["bash", "/opt/node/start"]
