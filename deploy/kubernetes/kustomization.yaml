apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
labels:
  - pairs:
      app.kubernetes.io/name: streameval
    includeSelectors: true
images:
  # Build deploy/Dockerfile, push it, and name it here.
  - name: streameval
    newName: registry.example.com/streameval
    newTag: 0.1.0
configMapGenerator:
  - name: streameval
    files:
      - streameval.toml
