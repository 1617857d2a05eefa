{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "allot.name" . }}
  labels: {{- include "allot.selector" (list . "core") | nindent 4 }}
value: 1000000000
description: For Allot's own pods, which the work that they schedule must never crowd out.
{{- end }}
