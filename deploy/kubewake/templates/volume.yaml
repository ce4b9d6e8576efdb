{{- if and (include "kubewake.hasVolume" .) (not .Values.lake.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "kubewake.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubewake.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep  # history cannot be recorded again
spec:
  accessModes: [{{ .Values.lake.volume.accessMode }}]
  {{- with .Values.lake.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.lake.volume.size }}}
{{- end }}
