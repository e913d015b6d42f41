# Teaches Kustomize where Tide's kinds hold names and images. List this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - references.yaml
