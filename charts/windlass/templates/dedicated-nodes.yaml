{{- /* A taint alone stops neither a pod that names its node nor one that tolerates it. This does. */}}
{{- /*
Neither object is ever deleted. When its last policy with a ConfigMap parameter goes, the API server (seen with 1.34)
stops following ConfigMaps until it restarts, and the next install's policy would do nothing. After an uninstall the
ConfigMap is gone, so they refuse nothing.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: windlass-dedicated-nodes
  labels: {{- include "windlass.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  # It sees every pod of the cluster, so a fault in it must not stop them.
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: is-turned-on
      expression: {{ .Values.dedicatedNodes.guard | default false | quote }}
    - name: some-node-is-dedicated
      expression: params != null && has(params.data) && size(params.data) > 0
    - name: not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:windlass-operator'
    # By who asks, since anyone can write an owner reference or an annotation.
    - name: not-a-daemon-set
      expression: >-
        !(request.userInfo.username in
            ['system:serviceaccount:kube-system:daemon-set-controller', 'system:kube-controller-manager']
          && object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet'))
    - name: not-a-mirror-pod
      expression: >-
        !('system:nodes' in request.userInfo.groups
          && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))
  variables:
    - name: tolerations
      expression: object.spec.?tolerations.orValue([])
    - name: before
      expression: "oldObject == null ? [] : oldObject.spec.?tolerations.orValue([])"
  validations:
    - expression: oldObject != null || !(object.spec.?nodeName.orValue('') in params.data)
      reason: Forbidden
      messageExpression: >-
        'node "' + object.spec.nodeName + '" is in a dedicated NodePool, and takes only Windlass jobs and DaemonSets'
    # A list long enough to exhaust the next rule's budget would be let through as a fault.
    - expression: size(variables.tolerations) <= 200 || size(variables.tolerations) == size(variables.before)
      reason: Forbidden
      message: a pod may have at most 200 tolerations while Windlass has dedicated nodes
    - expression: >-
        !variables.tolerations.exists(t,
          t.?key.orValue('') in ['', 'windlass.dev/dedicated'] && t.?effect.orValue('') in ['', 'NoSchedule']
          && !(t in variables.before))
      reason: Forbidden
      message: >-
        the pod tolerates the taint windlass.dev/dedicated, as only Windlass jobs and DaemonSets may:
        give each toleration another key, or add the namespace to the chart's dedicatedNodes.exemptNamespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: windlass-dedicated-nodes
  labels: {{- include "windlass.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  policyName: windlass-dedicated-nodes
  validationActions: [Deny]
  paramRef:
    name: windlass-dedicated-nodes
    namespace: {{ quote .Release.Namespace }}
    parameterNotFoundAction: Allow
  matchResources:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ append (.Values.dedicatedNodes.exemptNamespaces | default list) .Release.Namespace | uniq | toJson }}
