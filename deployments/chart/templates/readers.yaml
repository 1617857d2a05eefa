# Whoever may forward a port to a core's pod may query it, and can do nothing else there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "allot.metadata" (list . "reader") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
{{- with .Values.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "allot.metadata" (list $ "reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "allot.name" $ }}-reader}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
