{{- $name := include "kubewake.name" . }}
{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "kubewake.labels" . | fromYaml) .Values.monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "kubewake.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 30s}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "kubewake.labels" . | fromYaml) .Values.monitoring.labels | toJson }}
spec:
  {{- /* The operator names a PodMonitor's job namespace/name. */}}
  {{- $job := printf "job=\"%s/%s\"" .Release.Namespace $name }}
  {{- .Files.Get "files/rules.yaml" | replace "job=\"kubewake\"" $job | nindent 2 }}
{{- end }}
