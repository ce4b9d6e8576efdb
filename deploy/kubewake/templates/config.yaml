{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubewake.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubewake.labels" . | nindent 4 }}
data:
  {{- merge (dict "kubewake.toml" .Values.config) .Values.detectorFiles | toYaml | nindent 2 }}
{{- else if .Values.detectorFiles }}
{{- fail "detectorFiles run only if `config` lists them: detectors = [\"name.sql\"]" }}
{{- end }}
