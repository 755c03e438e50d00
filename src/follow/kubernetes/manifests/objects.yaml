# What `earmark follow kubernetes` needs in a cluster. See kubernetes.md in earmark's manual.
apiVersion: v1
kind: Namespace
metadata: {name: earmark, labels: {earmark/exempt: "true"}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: follower, namespace: earmark}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: earmark-follower}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [list, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, patch, delete]}
- {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
- {apiGroups: [batch], resources: [jobs], verbs: [list]}
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  resourceNames: [earmark-holder, earmark-borrow]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings,
              mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  resourceNames: [earmark-tickets, earmark-guard, earmark-marks]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  resourceNames: [earmark-guard]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: earmark-follower}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: earmark-follower}
subjects: [{kind: ServiceAccount, name: follower, namespace: earmark}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: earmark-holder}
description: For pods in a reservation.
value: 1000000000
preemptionPolicy: PreemptLowerPriority
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: earmark-borrow}
description: For pods that use idle reserved capacity, and give it back within 30 seconds.
value: -1000
preemptionPolicy: Never
---
# Only pods that name earmark are put to this policy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: earmark-tickets}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/resize]}
  matchConditions:
  - name: matters    # other updates pass, so that a pod can always lose its finalizers
    expression: >-
      request.operation == 'CREATE' || request.?subResource.orValue('') == 'resize' ||
      object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
  - name: names-earmark
    expression: >-
      object.metadata.?labels[?'earmark/reservation'].orValue('none') != 'none' ||
      object.spec.?priorityClassName.orValue('') in ['earmark-holder', 'earmark-borrow'] ||
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
        c.?resources.?requests.orValue({}).exists(k, k.startsWith('earmark/')))
  variables:
  - {name: id, expression: "object.metadata.?labels[?'earmark/reservation'].orValue('none')"}
  - {name: class, expression: "object.spec.?priorityClassName.orValue('')"}
  - {name: holder, expression: "!(variables.id in ['none', 'open'])"}
  - {name: prefix, expression: "'earmark/' + variables.id + '.'"}
  - name: window
    expression: "namespaceObject.metadata.?annotations[?('earmark/window.' + variables.id)].orValue('').split(' ')"
  - name: requests
    expression: "(object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?resources.?requests.orValue({}))"
  validations:
  - messageExpression: "'namespace ' + request.namespace + ' has no reservation ' + variables.id"
    expression: "!variables.holder || size(variables.window) == 2"
  - messageExpression: "'reservation ' + variables.id + ' is from ' + variables.window[0] + ' to ' + variables.window[1]"
    expression: >-
      !variables.holder || size(variables.window) != 2 || request.operation != 'CREATE' ||
      timestamp(variables.window[0]) <= timestamp(object.metadata.creationTimestamp) &&
      timestamp(object.metadata.creationTimestamp) < timestamp(variables.window[1])
  - message: the class earmark-holder is for pods in a reservation, and they must have it
    expression: (variables.class == 'earmark-holder') == variables.holder
  - message: a pod may ask only for the tickets of its own reservation
    expression: >-
      variables.requests.all(r, r.all(k, !k.startsWith('earmark/') ||
        variables.id != 'none' && k in [variables.prefix + 'cpu', variables.prefix + 'mem', variables.prefix + 'gpu']))
  - message: there are no tickets for MIG devices, resource claims or a pod's own resources
    expression: >-
      variables.id == 'none' || !has(object.spec.resources) && !has(object.spec.resourceClaims) &&
      variables.requests.all(r, r.all(k, !k.startsWith('nvidia.com/') || k == 'nvidia.com/gpu'))
  - message: each container needs tickets for all that it requests (ID.cpu in millicores, ID.mem in MiB, ID.gpu)
    expression: >-
      variables.id == 'none' || variables.requests.all(r,
        quantity(r[?(variables.prefix + 'cpu')].orValue('0')).isGreaterThan(quantity('0')) &&
        quantity(r[?(variables.prefix + 'cpu')].orValue('0')).asApproximateFloat() + 0.001 >=
          quantity(r[?'cpu'].orValue('0')).asApproximateFloat() * 1000.0 &&
        quantity(r[?(variables.prefix + 'mem')].orValue('0')).asApproximateFloat() + 0.001 >=
          quantity(r[?'memory'].orValue('0')).asApproximateFloat() / 1048576.0 &&
        quantity(r[?(variables.prefix + 'gpu')].orValue('0')).compareTo(
          quantity(r[?'nvidia.com/gpu'].orValue('0')).add(quantity(r[?'amd.com/gpu'].orValue('0')))) >= 0)
  - message: a borrower must leave within 30 seconds (terminationGracePeriodSeconds)
    expression: variables.class != 'earmark-borrow' || object.spec.terminationGracePeriodSeconds <= 30
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: earmark-tickets}
spec:
  policyName: earmark-tickets
  validationActions: [Deny]
---
# Closes the ways around a taint.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: earmark-guard}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
      - {key: earmark/exempt, operator: NotIn, values: ["true"]}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  matchConditions:
  - name: matters
    expression: >-
      request.operation == 'CREATE' ||
      object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
  - name: not-a-static-pod
    expression: "!('system:nodes' in request.userInfo.?groups.orValue([]))"
  - name: not-a-known-daemon    # these namespaces had DaemonSets when this was written
    expression: >-
      !(request.namespace in '@DAEMONS@'.split(',') &&
        object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet') &&
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
          c.?resources.?requests.orValue({}).all(k, !(k in ['nvidia.com/gpu', 'amd.com/gpu']))))
  variables:
  - {name: id, expression: "object.metadata.?labels[?'earmark/reservation'].orValue('none')"}
  - {name: class, expression: "object.spec.?priorityClassName.orValue('')"}
  - name: tolerations
    expression: "object.spec.?tolerations.orValue([]).filter(t, t.?effect.orValue('') in ['', 'NoSchedule'])"
  validations:
  - message: while the cluster has reservations, no pod may tolerate every taint
    expression: "variables.tolerations.all(t, t.?key.orValue('') != '')"
  - message: only a pod in a reservation may tolerate earmark/reserved, or a borrower its value lent
    expression: >-
      variables.id != 'none' || variables.tolerations.all(t, t.?key.orValue('') != 'earmark/reserved' ||
        variables.class == 'earmark-borrow' && t.?value.orValue('') == 'lent')
  - message: while the cluster has reservations, no other pod may rank with or above theirs
    expression: variables.class == 'earmark-holder' || object.spec.?priority.orValue(0) < 1000000000
  - message: while the cluster has reservations, use a nodeSelector, since spec.nodeName passes over the scheduler
    expression: request.operation != 'CREATE' || object.spec.?nodeName.orValue('') == ''
---
# The follower makes this Deny while the cluster has a reservation or an outage, and only then.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: earmark-guard}
spec:
  policyName: earmark-guard
  validationActions: [Audit]
---
# Only those who may publish tickets set earmark's annotations and labels, and the follower's
# account sets nothing else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: earmark-marks}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize]}
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
  - name: matters
    expression: >-
      request.userInfo.username == 'system:serviceaccount:earmark:follower' ||
      object.metadata.?annotations.orValue({}).exists(k, k.startsWith('earmark/')) ||
      'earmark/exempt' in object.metadata.?labels.orValue({})
  variables:
  - {name: new, expression: "object.metadata.?annotations.orValue({})"}
  - {name: old, expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"}
  - {name: set, expression: "variables.new.filter(k, variables.old[?k] != variables.new[?k])"}
  - name: exempted
    expression: >-
      'earmark/exempt' in object.metadata.?labels.orValue({}) && (oldObject == null ||
      oldObject.metadata.?labels[?'earmark/exempt'] != object.metadata.?labels[?'earmark/exempt'])
  validations:
  - message: only the cluster's admins and earmark's follower set earmark's annotations, and earmark/exempt
    expression: >-
      !variables.exempted && variables.set.all(k, !k.startsWith('earmark/')) ||
      authorizer.group('').resource('nodes').subresource('status').check('patch').allowed()
  - message: the follower changes only its own annotations
    expression: >-
      request.userInfo.username != 'system:serviceaccount:earmark:follower' ||
      (variables.set + variables.old.filter(k, !(k in variables.new))).all(k, k.startsWith('earmark/')) &&
      object.metadata.?labels == oldObject.metadata.?labels && object.spec == oldObject.spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: earmark-marks}
spec:
  policyName: earmark-marks
  validationActions: [Deny]
