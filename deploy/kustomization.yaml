# Installs the controller: kubectl apply -k deploy. See docs/controller.md.
# Ocean pools also need rbac/ocean.yaml and controller/ocean.yaml.
# There is no "namespace" here, since it would move Roles out of kube-system and default.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/pooldefaults.yaml
  - crds/soletenantgroups.yaml
  - crds/soletenanttemplates.yaml
  - crds/workerpools.yaml
  - rbac/plan.yaml
  - rbac/apply.yaml
  - controller/namespace.yaml
  - controller/rbac.yaml
  - controller/deployment.yaml
  - controller/uninstall.yaml
# No image is published. Push one with "make image", and name it here.
images:
  - name: poolwright
    newName: poolwright
    newTag: dev
