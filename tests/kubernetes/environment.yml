# The control plane that the Kubernetes tests run. It lives apart, so that nothing else waits for it.
name: rung-kubernetes
channels:
  - conda-forge
dependencies:
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - etcd=3.4
