# "make manifests" puts this and the chart with its default values into allot.yaml. Edit the chart, and not that file.
apiVersion: v1
kind: Namespace
metadata:
  name: allot-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
