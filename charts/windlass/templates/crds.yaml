{{- /* Templates, because Helm never upgrades a chart's crds/ folder. Kept, because deleting one deletes its objects. */}}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "windlass.labels" $ | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
