{{- $file := .Values.config | default (dict "partitions" (list (dict "name" .Values.kube.partition))) }}
{{- if not (kindIs "string" $file) }}
{{- $file = merge (dict) $file (dict "apiVersion" "allot.dev/v1") | toYaml }}
{{- end }}
{{- /* A file saved on Windows would be stored as one line of escapes. */}}
{{- $file = trimPrefix "\ufeff" $file | replace "\r\n" "\n" }}
{{- /* Any other fault is for the check below to find, with the core's own code. */}}
{{- $partitions := (fromYaml $file).partitions }}
{{- if kindIs "slice" $partitions }}
{{- $names := list }}
{{- range $partitions }}
{{- $names = append $names (kindIs "map" . | ternary . dict | dig "name" "default" | toString) }}
{{- end }}
{{- if not (has .Values.kube.partition $names) }}
{{- fail (printf "kube.partition is %q, and config has only the partitions %q" .Values.kube.partition $names) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "allot.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "allot.selector" (list . "core") | nindent 4 }}
{{ dict "data" (dict "allot.yaml" $file) | toYaml }}
---
# The new release's image checks the new configuration before anything else is touched.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "allot.metadata" (list . "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{ dict "data" (dict "allot.yaml" $file) | toYaml }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "allot.metadata" (list . "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    {{- include "allot.pod" (list . "check") | nindent 4 }}
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - {{ include "allot.container" (list . "check") | indent 10 | trim }}
          args: [config, check, /etc/allot/config/allot.yaml]
          {{- include "allot.jobResources" . | nindent 10 }}
          volumeMounts: [{name: config, mountPath: /etc/allot/config, readOnly: true}]
      volumes: [{name: config, configMap: {name: {{ include "allot.name" . }}-check}}]
