{{/* What several templates share. Names are fixed, because a cluster has one Windlass. */}}

{{- define "windlass.selector" -}}
app.kubernetes.io/name: windlass
app.kubernetes.io/component: operator
{{- end }}

{{- define "windlass.labels" -}}
app.kubernetes.io/part-of: windlass
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "windlass.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "windlass.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "windlass.container" -}}
image: {{ include "windlass.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The rules of the generated roles. */}}
{{- define "windlass.roles" -}}
{{ .Files.Get "generated/roles.yaml" }}
{{- end }}

{{/* A role and its binding to the service account of the same name. Takes root, name, kind, rules, annotations. */}}
{{- define "windlass.grant" -}}
{{- $metadata := dict "name" .name "labels" (include "windlass.labels" .root | fromYaml) }}
{{- if eq .kind "Role" }}{{ $_ := set $metadata "namespace" .root.Release.Namespace }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{/* The data of the chart's own certificate: the stored one, else a new one that every template then shares. */}}
{{- define "windlass.certificate" -}}
{{- if not .Values.madeCertificate }}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace "windlass-tls").data }}
  {{- if not $data }}
    {{- $host := printf "windlass.%s.svc" .Release.Namespace }}
    {{- $authority := genCA "windlass" 3650 }}
    {{- $pair := genSignedCert "windlass" nil (list $host) 3650 $authority }}
    {{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
  {{- end }}
  {{- $_ := set .Values "madeCertificate" $data }}
{{- end }}
{{- toYaml .Values.madeCertificate }}
{{- end }}
