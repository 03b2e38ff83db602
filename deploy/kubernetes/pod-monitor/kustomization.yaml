# For the Prometheus Operator. Add it to a kustomization's `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitor.yaml
