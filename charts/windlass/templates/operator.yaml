{{- /* The operator's pods, and the Services in front of them. */}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "windlass.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "windlass.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "windlass.selector" . | nindent 8 }}
        {{- include "windlass.labels" . | nindent 8 }}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- if not .Values.certManager.enabled }}
      {{- $certificate := get (include "windlass.certificate" . | fromYaml) "tls.crt" }}
      {{- $_ := set $annotations "windlass.dev/certificate" (sha256sum $certificate) }}
      {{- end }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      {{- include "windlass.pod" . | nindent 6 }}
      serviceAccountName: windlass-operator
      terminationGracePeriodSeconds: {{ add 25 (int .Values.drainSeconds) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          # Or a node that these pods cannot use would count as the emptiest, and hold the second one back.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "windlass.selector" . | nindent 14 }}
      containers:
        - name: operator
          {{- include "windlass.container" . | nindent 10 }}
          args:
            - run
            - --address=0.0.0.0
            - --identity=$(POD_NAME)
            - --namespace={{ .Release.Namespace }}
            - --toolbox-image={{ .Values.toolboxImage | default (include "windlass.image" .) }}
            - --cluster-domain={{ .Values.clusterDomain }}
            - --lease-seconds={{ int .Values.leaseSeconds }}
            - --drain-seconds={{ int .Values.drainSeconds }}
            - --workers={{ int .Values.workers }}
            - --log-format={{ .Values.logFormat }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.monitoring.userMetrics }}
            - --user-metrics
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          # Five minutes, for the first list of a large cluster.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
          # Fails for a stalled watch or scheduling loop, and times out for a stalled process.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/windlass/tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ ternary "windlass-issued-tls" "windlass-tls" .Values.certManager.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "windlass.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "windlass.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: windlass
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "windlass.labels" . | nindent 4 }}
spec:
  selector: {{- include "windlass.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: v1
kind: Service
metadata:
  name: windlass-metrics
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "windlass.selector" . | nindent 4 }}
    {{- include "windlass.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "windlass.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
