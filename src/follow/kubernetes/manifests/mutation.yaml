---
# Writes into a pod that has the label, or the borrowing class, all else that it needs.
apiVersion: admissionregistration.k8s.io/@VERSION@
kind: MutatingAdmissionPolicy
metadata: {name: earmark-tickets}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
  - name: names-earmark
    expression: >-
      object.metadata.?labels[?'earmark/reservation'].orValue('none') != 'none' ||
      object.spec.?priorityClassName.orValue('') == 'earmark-borrow'
  variables:
  - {name: id, expression: "object.metadata.?labels[?'earmark/reservation'].orValue('none')"}
  - {name: prefix, expression: "'earmark/' + variables.id + '.'"}
  - name: tickets    # by container name
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([])).transformMapEntry(i, c, {c.name: {
        variables.prefix + 'cpu': string([1, int(quantity(c.?resources.?requests.?cpu.orValue('0')).asApproximateFloat() * 1000.0 + 0.9995)].max()),
        variables.prefix + 'mem': string(int(quantity(c.?resources.?requests.?memory.orValue('0')).asApproximateFloat() / 1048576.0 + 0.9995)),
        variables.prefix + 'gpu': string(quantity(c.?resources.?requests[?'nvidia.com/gpu'].orValue('0')).asInteger() +
                                         quantity(c.?resources.?requests[?'amd.com/gpu'].orValue('0')).asInteger())}})
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        variables.id == 'none' ? Object{} : Object{
          spec: Object.spec{
            containers: object.spec.containers.map(c, Object.spec.containers{name: c.name,
              resources: Object.spec.containers.resources{requests: variables.tickets[c.name], limits: variables.tickets[c.name]}}),
            initContainers: object.spec.?initContainers.orValue([]).map(c, Object.spec.initContainers{name: c.name,
              resources: Object.spec.initContainers.resources{requests: variables.tickets[c.name], limits: variables.tickets[c.name]}})}}
  - patchType: ApplyConfiguration    # the Priority plugin has already filled in all three
    applyConfiguration:
      expression: >-
        variables.id in ['none', 'open'] ? Object{} : Object{spec: Object.spec{
          priorityClassName: 'earmark-holder', priority: 1000000000, preemptionPolicy: 'PreemptLowerPriority'}}
  - patchType: JSONPatch    # tolerations is an atomic list
    jsonPatch:
      expression: >-
        object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'earmark/reserved') ? [] :
        (has(object.spec.tolerations) ? [] : [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}]) +
        [JSONPatch{op: 'add', path: '/spec/tolerations/-', value: variables.id == 'none'
          ? {'key': 'earmark/reserved', 'operator': 'Equal', 'value': 'lent', 'effect': 'NoSchedule'}
          : {'key': 'earmark/reserved', 'operator': 'Exists', 'effect': 'NoSchedule'}}]
---
apiVersion: admissionregistration.k8s.io/@VERSION@
kind: MutatingAdmissionPolicyBinding
metadata: {name: earmark-tickets}
spec:
  policyName: earmark-tickets
